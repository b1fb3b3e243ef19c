# What the program is doing, with no clicks; and one click from there to counting, timing or another visi.
package require pleat
namespace import pleat::px

# What the panels show, as {metric resource}. Whatever else is valid was asked for by the user.
set background {
    {cpu {}} {sync_wait {}} {io_wait {}} {memory {}} {active_threads {}} {observed_cost {}}
    {cpu Procedure/*} {cpu Procedure/*/*} {cpu Machine/*} {memory Machine/*} {cpu Process/*} {memory Process/*}
}
set mostRows 100
set refreshInterval 1000
# More ended processes of one program than this share a row.
set mostAlike 3

# A recording may lack some of these, and its panels then say so.
proc startQuietly {pairs} {foreach pair $pairs {try {Dg start {*}$pair} trap {DG REFUSED} {} {}}}

proc matching {pairs} {concat {*}[lmap pair $pairs {Dg histograms {*}$pair}]}

# The statistic to show of rates and levels.
proc rate {} {expr {[pleat::isGrowing] ? "recent" : "average"}}

proc totalOf {histograms} {tcl::mathop::+ {*}[lsearch -all -inline -not -exact [Dg statistics $histograms total] ""]}

# ---- Hottest procedures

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

# One procedure of each file answers for the rest.
proc isPython {rid} {
    set file [lindex [Dg path $rid Procedure] end-1]
    if {$file eq ""} {return 0}
    if {![info exists ::firstIn($file)]} {set ::firstIn($file) $rid}
    expr {[formOf $::firstIn($file)] eq "python"}
}

proc findProcedures {} {
    set ::sampled [procedureHistograms cpu]
    set ::ranked [expr {$::ranking eq "own" ? $::sampled : [procedureHistograms cpu_inclusive]}]
    if {$::ranking eq "python"} {
        set ::ranked [lmap histogram $::ranked {
            if {![isPython [lindex $histogram 1]]} continue
            set histogram
        }]
    }
    set button .body.top.procedures.ranking.python
    if {[winfo manager $button] eq "" && [Dg state] ne "lost" && [dict get [Dg facts Procedure] has_python]} {
        pack $button -side left
    }
}

proc changeRanking {} {
    set inclusive {{cpu_inclusive Procedure/*} {cpu_inclusive Procedure/*/*}}
    if {$::ranking ne "own" && [lindex $inclusive 0] ni $::background} {
        lappend ::background {*}$inclusive
        startQuietly $inclusive
    }
    noteChange
}

# Python's functions, and stand-ins such as "(not sampled)", have no code to put a probe in.
proc canProbe {rid} {expr {[formOf $rid] in {native unnamed}}}

proc showProcedures {} {
    set whole [totalOf $::sampled]
    $::tables(procedures) configure -rows [lmap histogram [pleat::highest $::ranked total $::mostRows] {
        set rid [lindex $histogram 1]
        set seconds [Dg sum {*}$histogram]
        if {$seconds <= 0 || $whole <= 0} break
        lassign [lreverse [Dg path $rid Procedure]] name module
        set links [expr {[Dg state] eq "live" && [canProbe $rid] ? {Plot Count Time} : "Plot"}]
        if {[string first $module+ $name] == 0} {set module ""}
        set error [lindex [Dg errors [list $histogram] total] 0]
        if {$error ne ""} {set error [expr {100 * $error / $whole}]}
        set share [list [expr {100 * $seconds / $whole}] % [pleat::marksWithError $histogram $error]]
        list $rid [list $name $module] $share $histogram $links
    }]
}

proc actOnProcedure {rid action} {
    set resource [Dg resourcename $rid]
    if {$action eq "Plot"} {
        return [pleat::openVisi timeplot [lsearch -all -inline -exact -integer -index 1 [Dg histograms] $rid]]
    }
    foreach metric [dict get {Count procedure_calls Time {procedure_calls wall_time}} $action] {
        if {![pleat::attempt Dg start $metric $resource]} break
    }
}

# ---- Hosts and processes

proc isTraced {} {expr {![catch {Dg check instructions ""} reason] && $reason eq ""}}

# By node name, the histogram of each node that fits a pattern such as Process/*.
proc histogramsByNode {metric hierarchy} {
    set found {}
    foreach histogram [Dg histograms $metric $hierarchy/*] {
        dict set found [Dg path [lindex $histogram 1] $hierarchy] $histogram
    }
    return $found
}

proc readNodes {} {
    foreach hierarchy {Machine Process} {
        set ::nodes($hierarchy) [Dg children $hierarchy]
        foreach metric {cpu memory} {set ::byNode($metric,$hierarchy) [histogramsByNode $metric $hierarchy]}
    }
}

proc describeHost {host} {
    if {![info exists ::hosts($host)]} {
        set facts [try {Dg facts Machine/$host} trap {DG REFUSED} {} list]
        set ::hosts($host) [join [dict values [dict filter $facts key architecture caches]] " · "]
    }
    return $::hosts($host)
}

proc histogramOf {metric node} {
    set found $::byNode($metric,[dict get $node hierarchy])
    if {[dict exists $found [dict get $node path]]} {dict get $found [dict get $node path]}
}

proc isLiving {node} {expr {[dict get $node state] in {running paused}}}

proc stateCell {node} {
    set state [dict get $node state]
    if {[isLiving $node] && [Dg state] in {ended recording}} {
        set state [expr {[dict get $node hierarchy] eq "Machine" ? "ended" : "detached"}]
    }
    list $state [dict get {running good paused warning ended muted detached muted lost bad} $state]
}

proc figureOf {metric node which} {
    set histogram [histogramOf $metric $node]
    if {$histogram ne "" && ($which ne "recent" || [isLiving $node])} {pleat::statistic $histogram $which}
}

proc nodeRow {node label links} {
    set cpu [figureOf cpu $node [rate]]
    if {[lindex $cpu 0] ne ""} {set cpu [list [expr {100 * [lindex $cpu 0]}] % [lindex $cpu 2]]}
    list [dict get $node name] $label [stateCell $node] $cpu [figureOf cpu $node total] [figureOf memory $node [rate]] \
        [expr {[Dg state] eq "live" ? $links : ""}]
}

proc processRow {node} {
    set name [regsub {@[^@]*$} [lindex [dict get $node path] 0] {}]
    set rank [expr {[dict get $node rank] eq "" ? "" : "rank [dict get $node rank]"}]
    set links [switch [dict get $node state] running {list Pause Detach} paused {list Continue Detach}]
    nodeRow $node [list $name $rank 1] $links
}

# One row for all the ended runs of a program, as a build has thousands.
proc programRow {program nodes} {
    set histograms [lsearch -all -inline -not -exact [lmap node $nodes {histogramOf cpu $node}] ""]
    set marks [lsort -unique [concat {*}[lmap histogram $histograms {pleat::marks $histogram}]]]
    set total [if {[llength $histograms]} {list [totalOf $histograms] seconds $marks}]
    # pleat itself merges the oldest into one node.
    set merged [expr {[lsearch [lmap node $nodes {dict get $node name}] {*(ended)*}] >= 0}]
    list $program [list $program "× [llength $nodes][expr {$merged ? "+" : ""}]" 1] {ended muted} "" $total "" ""
}

# Ranks and the living keep their order. The others follow, by the processor time that they took.
proc processRows {processes} {
    lassign {} rows others byProgram
    foreach node $processes {
        if {[isLiving $node] || [dict get $node rank] ne ""} {
            lappend rows [processRow $node]
        } elseif {[dict get $node state] eq "ended"} {
            dict lappend byProgram [regsub {:[^:@]*@[^@]*$} [lindex [dict get $node path] 0] {}] $node
        } else {
            lappend others [processRow $node]
        }
    }
    dict for {program nodes} $byProgram {
        if {[llength $nodes] > $::mostAlike} {
            lappend others [programRow $program $nodes]
        } else {
            lappend others {*}[lmap node $nodes {processRow $node}]
        }
    }
    set seconds [lmap row $others {expr {[lindex $row 4 0] eq "" ? 0 : [lindex $row 4 0]}}]
    concat $rows [lmap index [lsort -indices -real -decreasing $seconds] {lindex $others $index}]
}

# A process has its parent's name from its fork to its exec. That moment is left out, unless it did some work.
proc withoutForks {processes} {
    set ids [lmap node $processes {regsub {.*:(?=[^@]*@)} [dict get $node name] {}}]
    foreach node $processes id $ids {set last($id) [dict get $node name]}
    lmap node $processes id $ids {
        if {[dict get $node state] eq "ended" && [string match {[0-9]*} $id] && [dict get $node name] ne $last($id)} {
            set histogram [histogramOf cpu $node]
            if {$histogram eq "" || [Dg sum {*}$histogram] < 0.01} continue
        }
        set node
    }
}

proc showProcesses {} {
    set byHost {}
    foreach node [withoutForks $::nodes(Process)] {
        dict lappend byHost [regsub {.*@} [lindex [dict get $node path] 0] {}] $node
    }
    set rows {}
    foreach node $::nodes(Machine) {
        set host [lindex [dict get $node path] 0]
        lappend rows [nodeRow $node [list $host [describeHost $host]] {}]
        if {[dict exists $byHost $host]} {lappend rows {*}[processRows [dict get $byHost $host]]}
    }
    $::tables(processes) configure -rows $rows
    set states [lmap node $::nodes(Process) {dict get $node state}]
    .bar.pause configure -text [expr {"paused" in $states && "running" ni $states ? "Continue" : "Pause"}]
}

proc actOnProcess {name action} {
    if {$action ne "Plot"} {
        pleat::attempt Dg [string tolower $action] {*}[expr {$name eq "" ? "" : [list $name]}]
    } elseif {[regexp {^(Machine|Process)/} $name]} {
        pleat::attempt Dg open timeplot [list cpu $name] [list memory $name]
    }
}

# ---- What the user asked for

# Of the histograms that the panels use too, the user's list has those named at the start or picked since.
proc findAsked {} {
    set ::panelled [matching $::background]
    set pinned [Dg without [concat $::named [matching $::picked]] $::dismissed]
    set ::asked [Dg without [Dg histograms] [Dg without $::panelled $pinned]]
}

proc pick {pairs} {
    lappend ::picked {*}$pairs
    set ::dismissed [Dg without $::dismissed [matching $pairs]]
    noteChange
}

proc showAsked {} {
    set title "Your measurements"
    if {[llength $::asked] <= $::mostRows} {
        set listed [lsort -integer -index 1 $::asked]
    } else {
        set groups [dict values [pleat::byMetric $::asked]]
        set listed [concat {*}[lmap histograms $groups {pleat::highest $histograms total $::mostRows}]]
        append title ": the highest [llength $listed] of [pleat::quantity [llength $::asked]]"
    }
    .body.top.asked.title configure -text $title
    $::tables(asked) configure -rows [lmap histogram $listed {
        lassign $histogram mid rid
        set detail [lassign [split [Dg label $rid] ·] name]
        list $histogram [list [string trim $name] [string trim [join $detail ·]]] [Dg metricname $mid] \
            [pleat::statistic $histogram [rate]] [pleat::statistic $histogram total] {Plot ✕}
    }]
}

proc actOnAsked {histogram action} {
    if {$action eq "Plot"} {return [pleat::openVisi timeplot [list $histogram]]}
    if {$histogram in $::panelled} {lappend ::dismissed $histogram} else {pleat::remove [list $histogram]}
}

# ---- Keeping up

proc showRate {which} {
    set ::shownRate $which
    foreach tile [winfo children .body.tiles] {$tile.spark configure -statistic $which}
    pleat::hint "[expr {$which eq "average" ? "Rates and levels are means · " : ""}]≈ marks an estimate, ± its 95% interval"
}

proc refresh {} {
    set start [clock milliseconds]
    after cancel $::timer
    set ::timer ""
    if {$::changed} {
        set ::changed 0
        findProcedures
        findAsked
        # Once pleat has gone, the last list stays.
        try readNodes trap {DG REFUSED} {} {}
    }
    showProcedures
    showProcesses
    showAsked
    if {[Dg state] ne "live"} {
        foreach button {pause detach launch attach newphase} {.bar.$button state disabled}
        $::tables(asked) configure -empty "Press Measure… to see more of what was recorded."
    }
    if {[rate] ne $::shownRate} {showRate [rate]}
    # However large the run, the window spends most of its time answering the user.
    set ::pause [expr {max($::refreshInterval, 10 * ([clock milliseconds] - $start))}]
}

proc refreshLater {args} {
    if {$::timer eq ""} {set ::timer [after $::pause refresh]}
}

# The first data shows at once, and so does what the user has just done and the histograms that come of it.
proc noteChange {{urgent 1}} {
    set ::changed 1
    if {$urgent} {set ::eagerUntil [expr {[clock milliseconds] + 300}]}
    if {[pleat::elapsed] < 1 || [clock milliseconds] < $::eagerUntil} {
        after cancel $::timer
        set ::timer [after 10 refresh]
    }
    refreshLater
}

# ---- The window

proc fillOpenMenu {menu} {
    foreach {label visi histograms} {
        "Flame graph" flame {{cpu {}}}
        "Heat map of processes" heatmap {{cpu Process/*}}
        "Table of processes" table {{cpu Process/*} {sync_wait Process/*} {io_wait Process/*} {memory Process/*}}
        "Bar chart of processes" barchart {{cpu Process/*}}
        "Time plot" timeplot {}
        Phases phases {{cpu {}}}
    } {
        pleat::menuItem $menu $label [list pleat::attempt Dg open $visi {*}$histograms]
    }
    if {[isTraced]} {pleat::menuItem $menu Opcodes {pleat::attempt Dg open opcodes}}
}

proc buildBar {} {
    foreach {name text command} {
        pause Pause {actOnProcess "" [.bar.pause cget -text]; noteChange}
        detach Detach {actOnProcess "" Detach; noteChange}
        launch Start… {pleat::prompt "Start a program" "A shell command to run and measure:" Start {Dg run sh -c}}
        attach Attach… {pleat::prompt Attach "A process id or name, as PID, NAME or HOST:PID:" Attach {Dg attach}}
        newphase "New phase…" {pleat::prompt "New phase" "The phase's name:" Start {Dg newphase}}
        consult Consult {pleat::attempt Dg open consultant {cpu {}}}
    } {
        pleat::control left [ttk::button .bar.$name -text $text -command $command]
    }
    pleat::control right [pleat::menuButton .bar.save Save {pleat::fillSaveMenu .body.top.time.plot}]
    pleat::control right [pleat::menuButton .bar.open Open fillOpenMenu]
    pleat::control right [ttk::button .bar.add -text Measure… -style Accent.TButton -command {Dg start * *}]
    pack [ttk::label .bar.title -width 20 -style Muted.TLabel] -side left -fill x -expand 1 -padx [px 6]
    bind .bar.title <Configure> {.bar.title configure -text [pleat::fit normal [Dg title] [expr {%w - 4}]]}
    bind . <Control-n> {.bar.add invoke}
    bind . <<Picked>> {pick %d}
}

proc buildTiles {} {
    pack [ttk::frame .body.tiles] -fill x
    set column 0
    foreach {metric title} {
        cpu Processor sync_wait "Lock and message waits" io_wait "I/O waits" memory Memory
        active_threads Threads observed_cost "Cost of measuring"
    } {
        set tile [pleat::card .body.tiles.$metric]
        pack [pleat::sparkline $tile.spark -title $title -histograms [list [list $metric ""]] -height 80 \
            -series $column -statistic recent -interval $::refreshInterval] -fill both
        bind $tile.spark <<Select>> [list pleat::attempt Dg open timeplot [list $metric ""]]
        grid $tile -row 0 -column $column -sticky nsew -padx [list [expr {$column > 0 ? [px 8] : 0}] 0]
        grid columnconfigure .body.tiles $column -weight 1 -uniform tiles
        incr column
    }
}

proc addTable {path name title action args} {
    pleat::card $path.$name $title
    pack [set ::tables($name) [pleat::table $path.$name.table -width 100 -height 60 {*}$args]] -fill both -expand 1
    bind $::tables($name) <<Link>> "$action {*}%d; noteChange"
    bind $::tables($name) <<Activate>> "$action %d Plot"
    return $path.$name
}

proc addRankingChoice {card} {
    place [ttk::frame $card.ranking] -relx 1 -x -[px 8] -y [px 5] -anchor ne
    foreach {name text} {own "Own code" callees "With callees" python Python} {
        ttk::radiobutton $card.ranking.$name -text $text -value $name -variable ::ranking -style Small.Toolbutton \
            -command changeRanking
    }
    pack $card.ranking.own $card.ranking.callees -side left
}

proc buildPanels {} {
    set top [ttk::frame .body.top]
    pack $top -fill both -expand 1
    pleat::card $top.time "CPU and waiting"
    pack [pleat::plot $top.time.plot -histograms {{cpu {}} {sync_wait {}} {io_wait {}}} -width 100 -height 60 \
        -interval [expr {$::refreshInterval / 2}]] -fill both -expand 1
    addTable $top procedures "Hottest procedures" actOnProcedure -sort 1 \
        -empty "No procedure has been seen using the processor." -columns {
            {title Procedure kind name} {title "Share of CPU" kind bar width 170} {title History kind spark width 84}
            {kind links width 118}
        }
    addRankingChoice $top.procedures
    addTable $top processes "Hosts and processes" actOnProcess \
        -empty "No process yet.\nPress Start… or Attach…" -columns {
            {title Name kind name} {title State kind status width 86} {title CPU kind number width 70}
            {title "CPU time" kind number width 76} {title Memory kind number width 80} {kind links width 110}
        }
    addTable $top asked "Your measurements" actOnAsked \
        -empty "Press Count or Time beside a procedure,\nor Measure… for anything else." -columns {
            {title Resource kind name} {title Metric width 118} {title Rate kind number width 116}
            {title Total kind number width 132} {kind links width 56}
        }
    grid $top.time $top.processes -sticky nsew -pady [list [px 8] 0]
    grid $top.procedures $top.asked -sticky nsew -pady [list [px 8] 0]
    grid configure $top.processes $top.asked -padx [list [px 8] 0]
    grid columnconfigure $top {0 1} -weight 1 -uniform panels
    grid rowconfigure $top {0 1} -weight 1 -uniform panels
}

# Whole-program cpu is what a visi gets when nothing was asked for.
set named [Dg without [Dg histograms] [Dg histograms cpu ""]]
lassign {} picked dismissed asked timer shownRate
set changed 1
set ranking own
set pause $refreshInterval
array set nodes {Machine {} Process {}}
startQuietly $background

if {![pleat::hasDisplay]} {
    pleat::visi workbench Workbench plot -histograms {{cpu {}} {sync_wait {}} {io_wait {}}}
    return
}
pleat::window Workbench 1280 800
buildBar
buildTiles
buildPanels
Dg listen data refreshLater
Dg listen config {noteChange 0}
Dg listen resources {noteChange 0}
foreach event {phase end lost} {Dg listen $event noteChange}
noteChange
