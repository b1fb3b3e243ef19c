# What the program is doing, with no clicks; and one click from there to counting, timing or another visi.
package require pleat
namespace import pleat::px
source -encoding utf-8 [file join [file dirname [info script]] workbench hottest.tcl]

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
    if {[lindex $cpu 0] ne ""} {
        set marks [lmap mark [lindex $cpu 2] {
            expr {[string match ±* $mark] ? "±[expr {100 * [string range $mark 1 end]}]" : $mark}
        }]
        set cpu [list [expr {100.0 * [lindex $cpu 0]}] % $marks]
    }
    list [dict get $node name] $label [stateCell $node] $cpu [figureOf cpu $node total] [figureOf memory $node [rate]] \
        [expr {[Dg state] eq "live" ? $links : ""}]
}

proc processRow {node} {
    set name [regsub {@[^@]*$} [lindex [dict get $node path] 0] {}]
    set beside [expr {[dict get $node rank] eq "" ? [dict get $node title] : "rank [dict get $node rank]"}]
    set links [switch [dict get $node state] running {list Pause Detach} paused {list Continue Detach}]
    nodeRow $node [list $name $beside 1] $links
}

# One row for all the ended runs of a program, as a build has thousands.
proc programRow {program nodes} {
    set histograms [lsearch -all -inline -not -exact [lmap node $nodes {histogramOf cpu $node}] ""]
    set marks [lsort -unique [concat {*}[lmap histogram $histograms {pleat::marks $histogram}]]]
    set total [if {[llength $histograms]} {list [pleat::sumOf $histograms] seconds $marks}]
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

# Once the run is over, the figures get the room of the links.
proc processColumns {} {
    lassign [expr {[Dg state] eq "live" ? {76 82 88 108} : {96 116 116 0}}] cpu time memory links
    list {title Name kind name} {title State kind status width 86} [list title CPU kind number width $cpu] \
        [list title "CPU time" kind number width $time] [list title Memory kind number width $memory] \
        [list kind links width $links]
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
    $::tables(processes) configure -columns [processColumns] -rows $rows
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
    if {[pleat::hasSource]} {pleat::menuItem $menu Source {pleat::attempt Dg open source {cpu {}}}}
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

proc buildPanels {} {
    set top [ttk::frame .body.top]
    pack $top -fill both -expand 1
    pleat::card $top.time "CPU and waiting"
    pack [pleat::plot $top.time.plot -histograms {{cpu {}} {sync_wait {}} {io_wait {}}} -width 100 -height 60 \
        -interval [expr {$::refreshInterval / 2}]] -fill both -expand 1
    addTable $top procedures "Hottest procedures" actOnProcedure -sort 1 \
        -empty "No procedure has been seen using the processor." -columns [hottestColumns procedures]
    addRankingChoice $top.procedures
    addTable $top processes "Hosts and processes" actOnProcess \
        -empty "No process yet.\nPress Start… or Attach…" -columns [processColumns]
    addTable $top asked "Your measurements" actOnAsked \
        -empty "Press Count or Time beside a procedure,\nor Measure… for anything else." -columns {
            {title Resource kind name} {title Metric width 118} {title Rate kind number width 136}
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
