# How soon a closed bucket reaches a script, and what each subcommand of Dg and the C++ library's main calls cost.
source [file join [file dirname [info script]] .. support visis.tcl]
source $::root/tests/support/recordings.tcl

set metronome [program visis/metronome.c]

# The count up to a bucket's end tells, by the program's own clock, when that bucket closed.
set result [run $pleat run -o latency.pleat --count tick --visi [writeFile latency.tcl {
    proc DgDataCallback {first last} {lappend ::starts [expr {[clock microseconds] - 100 * [Dg sum 0 0 0 $last]}]}
    proc DgEndCallback {} {puts "starts [lrange $::starts 3 end-2]"}
}] -- $metronome]
regexp {start (\d+)\nstarts (.*)} [dict get $result out] - start starts
set delays [lsort -real [lmap seen $starts {expr {($seen - $start) / 1000.0}}]]
puts [format "closed bucket to DgDataCallback: median %.2f ms, worst %.2f ms of %d (target 10 ms)" \
    [lindex $delays [expr {[llength $delays] / 2}]] [lindex $delays end] [llength $delays]]

run $pleat run -o dense.pleat --bin-width 0.002 --bins 2000 --duration 2.1 --metric cpu -- timeout 2.2 $metronome
puts -nonewline [dict get [run $pleat view dense.pleat --visi [writeFile costs.tcl {
    proc nothing {} {}
    # Nanoseconds for each of 1000 buckets, best of 50.
    proc cost {body} {
        proc measured {} $body
        tcl::mathfunc::min {*}[lmap - [lrepeat 50 {}] {lindex [time measured 10] 0}]
    }
    proc loop {command} {cost "for {set b 0} {\$b < 1000} {incr b} {$command}"}

    proc DgEndCallback {} {
        set bare [loop {}]
        set empty [expr {[loop nothing] - $bare}]
        set value [expr {[loop {Dg value 0 0 $b}] - $bare}]
        puts [format "Dg value: %.0f ns; an empty procedure: %.0f ns; ratio %.2f (target 2)" \
            $value $empty [expr {$value / $empty}]]
        set each [loop {lappend values [Dg value 0 0 $b]}]
        set all [cost {Dg values 0 0 0 999}]
        puts [format "Dg values: %.1f ns a bucket; a loop over Dg value: %.0f ns; %.1f times faster (target 10)" \
            $all $each [expr {$each / $all}]]
    }
}]] out]

set timing {
    proc once {command} {
        set start [clock microseconds]
        uplevel #0 Dg $command
        expr {[clock microseconds] - $start}
    }
    # Microseconds, at best. What is quick is repeated.
    proc best {command} {
        set repeats [expr {max(1, 2000 / ([set first [once $command]] + 1))}]
        if {$first > 200000} {return $first}
        tcl::mathfunc::min {*}[lmap - {1 2 3} {lindex [uplevel #0 [list time "Dg $command" $repeats]] 0}]
    }
}
# Without Tk, a visi exits once it has all the data.
set staying {
    proc DgEndCallback {} {set ::loaded 1}
    rename exit quit
    proc exit {args} {}
}
set reading {
    {aggregate 0 $r} binwidth {cells $view #ffffff $all {0 0.01} {#000000 #ff0000}} {check cpu $name}
    {children Procedure 3000} {combine $name Machine/node1} {csv $all $last $last} {curves $view #ffffff {} $curves}
    {error 0 $r} {plateaus 0 $r 30} {error 0 $r 1 8} {errors $all total} {stackerror {} {} computing 0.001}
    {estimated 0 $r} {facts Machine/node1} {filter $all step12}
    findings {firstbucket 0 $r} {focus $name} hierarchies histograms
    {histograms cpu Procedure/*/*} hypotheses {label $r} lastbucket listprocedures {measured 0 $r} {metricname 0}
    metrics {metricunits 0} numbins {numbuckets 0 $r} nummetrics numresources {outline 0 $r $view {0 0.01}} {partial 0 $r}
    {path $r Procedure} phase phases {range $all 0 $last} {resourcename $r} {search step12} {shortname $name}
    {sort $all total decreasing} {sort $all short increasing} {stacks {} computing} {stacks {} computing 0.001} state
    {statistics $all current} {statistics $all recent} {sum 0 $r} {sum 0 $r 1 8} title {trace opcodes} {valid 0 $r}
    {value 0 $r 5} {values 0 $r} {without $all $all}
}
set changing {{listen lost list} {unlisten 1} {stop 0 $r} {start cpu $name} {showphase 0}}

proc note {label microseconds} {dict lappend ::figures $label [format %9.1f $microseconds]}

set sizes {
    "200 histograms" {} "100,000 histograms" {-procedures 100000 -threads 1000}
    "200,000 functions" {-procedures 200000 -seconds 1}
}
foreach {size options} $sizes {
    set job [startVisi "$timing\n$staying" view [syntheticRecording size.pleat {*}$options] \
        --metric cpu@Procedure/* {*}[if {$options ne ""} {list --metric cpu@Procedure/*/*}]]
    until {[info exists loaded]}
    ask {
        lassign [list [Dg histograms] [Dg lastbucket] [expr {[Dg numresources] - 1}] {0 100 1000 500}] all last r view
        set name [Dg resourcename $r]
        set curves [lmap histogram [lrange $all 0 99] {list $histogram {0 0.01} #000000 1 0}]
        list
    }
    foreach command $reading {note "Dg $command" [ask [list best $command]]}
    foreach command $changing {note "Dg $command" [ask [list once $command]]}
    foreach {call microseconds} [exec env PLEAT_RUN=[pidOf $job] $::build/tests/visi_calls] {
        note "C++ $call" $microseconds
    }
    ask {rename exit {}; rename quit exit}
    puts -nonewline [endVisi $job]
    file delete size.pleat
}
puts "Microseconds with [join [dict keys $sizes] {, }]:"
dict for {label row} $figures {puts "[join $row]  $label"}

set job [startVisi "$timing\n$staying" view [syntheticRecording delays.pleat -mode delays] --metric delay]
until {[info exists loaded]}
set onDistribution {{percentile 0 0 99} {percentile 0 0 99 5 5} {distribution 0 0}}
puts "Microseconds with 1,000 values in each of 1,000 buckets: [join [lmap command $onDistribution {
    format "%s %.1f" $command [ask [list best $command]]
}] {, }]"
ask {rename exit {}; rename quit exit}
puts -nonewline [endVisi $job]

set other [spawn cat]
set job [startVisi $timing run -o control.pleat -- cat]
until {[Dg lastbucket] > 0}
set controlling [list pause continue {newphase next} {run true} "attach [pidOf $other]" consult \
    "open [writeFile idle.tcl exit]" detach]
puts "Microseconds in a live run: [join [lmap command $controlling {
    string cat [lindex $command 0] " " [ask [list once $command]]
}] {, }]"
regexp {must be (.*)} [lindex [refusal {Dg ?}] 1] - known
set timed [concat $reading $changing $onDistribution $controlling]
foreach subcommand [string map {", or " " " , ""} $known] {
    if {[lsearch -exact -index 0 $timed $subcommand] < 0} {error "Dg $subcommand is not timed"}
}
finish $other
puts -nonewline [endVisi $job]
done
