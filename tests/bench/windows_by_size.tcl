# Every window on a usual recording and on large ones: opening it with all its data, and each thing that it does.
# Each time is in milliseconds, and runs until the X server has drawn.
source [file join [file dirname [info script]] .. support visis.tcl]
source $::root/tests/support/recordings.tcl

set timing {
    proc milliseconds {script} {
        set start [clock microseconds]
        uplevel #0 $script
        update idletasks
        winfo pointerxy .
        format %.0f [expr {([clock microseconds] - $start) / 1000.0}]
    }
    proc tell {args} {pleat::Tell $::widget {*}$args}
    proc bucket {} {
        tell Hear data [Dg lastbucket] [Dg lastbucket]
        tell Update
    }
    proc fold {} {tell Hear fold}
    proc resize {} {
        wm geometry . [expr {[winfo width .] + 100}]x[winfo height .]
        update
    }
    proc point {} {tell Point 400 100}
    proc svg {} {$::widget save svg /dev/null}
    proc search {} {set ::pleat::search step1}
    proc csv {} {$::widget save csv /dev/null}

    proc DgEndCallback {} {after 20 measure}
    proc measure {} {
        update
        winfo pointerxy .
        set line "open [expr {[clock milliseconds] - $::env(STARTED)}]"
        foreach {label script} $::actions {append line ", $label [milliseconds $script]"}
        puts $line
        exit
    }
}

set usual {bucket bucket fold fold resize resize point point SVG svg}
set windows [list \
    workbench .body.top.time.plot {bucket refresh fold {fold; refresh} "new histograms" {set changed 1; refresh}
        sort {$tables(procedures) configure -sort 0} resize resize} \
    timeplot .body.card.plot [list {*}$usual CSV csv search search] \
    barchart .body.card.bars [list {*}$usual CSV csv sort {$widget configure -sort 0} search search] \
    table .body.card.table [list {*}$usual CSV csv sort {$widget configure -sort 0} search search] \
    heatmap .body.card.heatmap [list {*}$usual sort {$widget configure -sort average} search search] \
    flame .body.card.flame [list {*}$usual CSV csv search search] \
    phases .body.card.plot {bucket bucket resize resize} \
    consultant .body.evidence.plot {bucket {bucket; refresh} resize resize}]

set procedures {--metric cpu@Procedure/* --metric cpu@Procedure/*/*}
set sizes [list \
    "200 histograms" {} {--metric cpu@Procedure/*} \
    "a month" {-seconds 2592000} {--metric cpu@Procedure/*} \
    "1,000 threads" {-threads 1000} {--metric cpu@Process/*/*} \
    "200,000 functions" {-procedures 200000 -seconds 1} $procedures \
    "100,000 histograms" {-procedures 100000} $procedures]

startScreen 1600x1000
foreach {size options metrics} $sizes {
    if {$argv ne "" && ![string match [lindex $argv 0] $size]} continue
    set job [startVisi {wm withdraw .} view [syntheticRecording size.pleat {*}$options] {*}$metrics]
    until {[Dg lastbucket {*}[lindex [Dg histograms] end]] >= 0}
    foreach {name widget actions} $windows {
        set opening [list [list source [stock $name]] [list set widget $widget] [list set actions $actions]]
        writeFile timed.tcl [join $opening \n]$timing
        set result [run env STARTED=[clock milliseconds] PLEAT_RUN=[pidOf $job] $::build/bin/tclVisi timed.tcl]
        if {[dict get $result err] ne ""} {error [dict get $result err]}
        puts -nonewline "$name, $size: [dict get $result out]"
    }
    puts -nonewline [endVisi $job]
    file delete size.pleat
}
done
