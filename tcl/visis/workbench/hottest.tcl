# The workbench's panel of the hottest procedures, lines or loops.

# What each ranking of the hottest code needs besides.
set rankings {
    own {} callees {{cpu_inclusive Procedure/*} {cpu_inclusive Procedure/*/*}} lines {{cpu Source/*/*}}
    loops {{cpu Loop/*/*} {cpu Loop/*/*/*} {cpu Loop/*/*/*/*} {cpu Loop/*/*/*/*/*}}
}

# A metric's histograms for single procedures, without those for whole libraries.
proc procedureHistograms {metric} {
    set inLibraries [Dg histograms $metric Procedure/*/*]
    set libraries {}
    foreach histogram $inLibraries {dict set libraries [lindex [Dg path [lindex $histogram 1] Procedure] 0] {}}
    concat $inLibraries [lmap histogram [Dg histograms $metric Procedure/*] {
        if {[dict exists $libraries [lindex [Dg path [lindex $histogram 1] Procedure] 0]]} continue
        set histogram
    }]
}

# The form of a resource's procedure, as in `Dg facts`. Empty until pleat knows it.
proc formOf {rid} {
    if {![info exists ::forms($rid)]} {
        set facts [expr {[Dg state] eq "lost" ? {} : [Dg facts [Dg resourcename $rid]]}]
        if {![dict exists $facts form]} return
        set ::forms($rid) [dict get $facts form]
    }
    return $::forms($rid)
}

# One procedure of each file or class answers for the rest.
proc formOfOwner {rid} {
    set file [lindex [Dg path $rid Procedure] end-1]
    if {$file eq ""} return
    if {![info exists ::firstIn($file)]} {set ::firstIn($file) $rid}
    formOf $::firstIn($file)
}

proc findProcedures {} {
    set ::sampled [procedureHistograms cpu]
    set ::ranked [switch $::ranking {
        own {set ::sampled}
        lines - loops {matching [dict get $::rankings $::ranking]}
        default {procedureHistograms cpu_inclusive}
    }]
    if {$::ranking eq "python"} {
        set ::ranked [lmap histogram $::ranked {
            if {[formOfOwner [lindex $histogram 1]] ne "python"} continue
            set histogram
        }]
    }
    set choice .body.top.procedures.ranking
    if {[winfo manager $choice.python] eq "" && [Dg state] ne "lost" && [dict get [Dg facts Procedure] has_python]} {
        pack $choice.python -side left -after $choice.callees
    }
    if {[pleat::hasSource]} {pack $choice.lines $choice.loops -side left}
}

proc changeRanking {} {
    set pairs [dict get $::rankings [string map {python callees} $::ranking]]
    if {$pairs ne "" && [lindex $pairs 0] ni $::background} {
        lappend ::background {*}$pairs
        startQuietly $pairs
    }
    set subject [expr {$::ranking in {lines loops} ? $::ranking : "procedures"}]
    .body.top.procedures.title configure -text "Hottest $subject"
    $::tables(procedures) configure -columns [hottestColumns $subject] -empty [expr {$subject eq "procedures" ?
        "No procedure has been seen using the processor." : "No $subject have been seen using the processor."}]
    noteChange
}

# Python's, Java's and inlined functions, and stand-ins such as "(not sampled)", have no code to put a probe in.
proc canProbe {rid} {expr {[formOf $rid] in {native unnamed}}}

proc hottestColumns {subject} {
    list [list title [string totitle [string trimright $subject s]] kind name] {title "Share of CPU" kind bar width 160} \
        {title History kind spark width 76} {kind links width 166}
}

# A cell of the kind `name`.
proc hottestName {rid} {
    if {$::ranking eq "lines"} {
        lassign [Dg path $rid Source] file line
        set parts [split $file /]
        return [list [lindex $parts end]:$line [join [lrange $parts end-2 end-1] /]]
    }
    if {$::ranking eq "loops"} {
        set path [Dg path $rid Loop]
        return [list [lindex $path end] "in [join [lrange [lreverse $path] 1 end] { in }]"]
    }
    lassign [lreverse [Dg path $rid Procedure]] name module
    if {[formOf $rid] eq "inlined"} {return [list $name [string trim "inlined $module"]]}
    if {[formOf $rid] eq "java"} {
        set words [split $module .]
        return [list [lindex $words end].$name [join [lrange $words 0 end-1] .]]
    }
    list $name [expr {[string first $module+ $name] == 0 ? "" : $module}]
}

proc showProcedures {} {
    set whole [pleat::sumOf $::sampled]
    $::tables(procedures) configure -rows [lmap histogram [pleat::highest $::ranked total $::mostRows] {
        set rid [lindex $histogram 1]
        if {[Dg sum {*}$histogram] <= 0 || $whole <= 0} break
        set links [expr {[Dg state] eq "live" && [canProbe $rid] ? {Plot Count Time} : "Plot"}]
        if {[pleat::hasSource] && [formOf $rid] ni {stand-in unnamed}} {lappend links Source}
        list $rid [hottestName $rid] [pleat::share $histogram $whole] $histogram $links
    }]
}

proc actOnProcedure {rid action} {
    set resource [Dg resourcename $rid]
    if {$action eq "Source"} {return [pleat::openSource cpu $resource]}
    if {$action eq "Plot"} {
        return [pleat::openVisi timeplot [lsearch -all -inline -exact -integer -index 1 [Dg histograms] $rid]]
    }
    foreach metric [dict get {Count procedure_calls Time {procedure_calls wall_time}} $action] {
        if {![pleat::attempt Dg start $metric $resource]} break
    }
}

proc addRankingChoice {card} {
    place [ttk::frame $card.ranking] -relx 1 -x -[px 8] -y [px 5] -anchor ne
    foreach {name text} {own "Own code" callees "With callees" python Python lines Lines loops Loops} {
        ttk::radiobutton $card.ranking.$name -text $text -value $name -variable ::ranking -style Small.Toolbutton \
            -command changeRanking
    }
    pack $card.ranking.own $card.ranking.callees -side left
}
