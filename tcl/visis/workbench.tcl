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

proc pathOf {histogram hierarchy} {
    set rid [lindex $histogram 1]
    if {![info exists ::paths($rid)]} {set ::paths($rid) [dict get [Dg focus [Dg resourcename $rid]] $hierarchy]}
    return $::paths($rid)
}

# Those with the highest totals, highest first.
proc highest {histograms} {
    set order [lsort -indices -real -decreasing [lmap histogram $histograms {Dg sum {*}$histogram}]]
    lmap index [lrange $order 0 $::mostRows-1] {lindex $histograms $index}
}

# ---- Hottest procedures

proc showProcedures {} {
    set inLibraries [Dg histograms cpu Procedure/*/*]
    set libraries {}
    foreach histogram $inLibraries {dict set libraries [lindex [pathOf $histogram Procedure] 0] {}}
    set inExecutables [lmap histogram [Dg histograms cpu Procedure/*] {
        if {[dict exists $libraries [lindex [pathOf $histogram Procedure] 0]]} continue
        set histogram
    }]
    set all [concat $inExecutables $inLibraries]
    set whole [tcl::mathop::+ {*}[lmap histogram $all {Dg sum {*}$histogram}]]
    $::tables(procedures) configure -rows [lmap histogram [highest $all] {
        set rid [lindex $histogram 1]
        set seconds [Dg sum {*}$histogram]
        if {$seconds <= 0} break
        lassign [lreverse [pathOf $histogram Procedure]] name library
        if {[string first $library+ $name] == 0} {set library ""}
        list $rid [list $name $library] \
            [list [expr {100 * $seconds / $whole}] % [pleat::marks $histogram]] $histogram \
            [expr {[Dg state] eq "live" && ![string match (*) $name] ? {Count Time Plot} : "Plot"}]
    }]
}

proc actOnProcedure {rid action} {
    set resource [Dg resourcename $rid]
    if {$action eq "Plot"} {
        return [pleat::openVisi timeplot [lsearch -all -inline -index 1 [Dg histograms] $rid]]
    }
    foreach metric [dict get {Count procedure_calls Time {procedure_calls wall_time}} $action] {
        if {![pleat::attempt Dg start $metric $resource]} break
    }
}

# ---- Hosts and processes

# By node name, the histogram of each node that fits a pattern such as Process/*.
proc histogramsByNode {metric hierarchy} {
    set found {}
    foreach histogram [Dg histograms $metric $hierarchy/*] {dict set found [pathOf $histogram $hierarchy] $histogram}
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

proc nodeRow {node label links} {
    dict with node {}
    set live [expr {[Dg state] eq "live"}]
    if {$state in {running paused} && [Dg state] in {ended recording}} {
        set state [expr {$hierarchy eq "Machine" ? "ended" : "detached"}]
    }
    set color [dict get {running good paused warning ended muted detached muted lost bad} $state]
    list $name $label [list $state $color] \
        {*}[lmap metric {cpu memory} {
            if {[dict exists $::byNode($metric,$hierarchy) $path]} {
                pleat::statistic [dict get $::byNode($metric,$hierarchy) $path] [expr {$live ? "recent" : "average"}]
            }
        }] [expr {$live ? $links : ""}]
}

proc showProcesses {} {
    # Those still being measured come first, then the latest of the others.
    set states [lmap node $::nodes(Process) {dict get $node state}]
    set living [lsearch -all -regexp $states {running|paused}]
    set others [lsearch -all -not -regexp $states {running|paused}]
    if {[Dg state] eq "live"} {set others [lreverse [lrange $others end-$::mostRows end]]}
    set byHost {}
    foreach index [concat $living $others] {
        set node [lindex $::nodes(Process) $index]
        regexp {^(.*)@(.*)$} [lindex [dict get $node path] 0] - process host
        set rank [expr {[dict get $node rank] eq "" ? "" : "rank [dict get $node rank]"}]
        set links [switch [dict get $node state] running {list Pause Detach} paused {list Continue Detach}]
        dict lappend byHost $host [nodeRow $node [list $process $rank 1] $links]
    }
    set rows {}
    foreach node $::nodes(Machine) {
        set host [lindex [dict get $node path] 0]
        lappend rows [nodeRow $node [list $host [describeHost $host]] {}]
        if {[dict exists $byHost $host]} {lappend rows {*}[dict get $byHost $host]}
    }
    $::tables(processes) configure -rows $rows
    .bar.pause configure -text [expr {"paused" in $states && "running" ni $states ? "Continue" : "Pause"}]
}

proc actOnProcess {name action} {
    if {$action eq "Plot"} {return [pleat::attempt Dg open timeplot [list cpu $name] [list memory $name]]}
    pleat::attempt Dg [string tolower $action] {*}[expr {$name eq "" ? "" : [list $name]}]
}

# ---- What the user asked for

proc findAsked {} {
    set ::panelled {}
    foreach pair $::background {
        foreach histogram [Dg histograms {*}$pair] {dict set ::panelled $histogram {}}
    }
    foreach pair $::picked {
        foreach histogram [Dg histograms {*}$pair] {
            if {![dict exists $::pinned $histogram]} {dict set ::pinned $histogram 1}
        }
    }
    set ::asked [lmap histogram [Dg histograms] {
        set pinned [expr {[dict exists $::pinned $histogram] && [dict get $::pinned $histogram]}]
        if {[dict exists $::panelled $histogram] && !$pinned} continue
        set histogram
    }]
}

proc pick {pairs} {
    lappend ::picked {*}$pairs
    set ::pinned [dict filter $::pinned value 1]
    noteChange
}

proc showAsked {} {
    set listed [lsort -integer -index 1 $::asked]
    set title "Your measurements"
    if {[llength $listed] > $::mostRows} {
        foreach histogram $listed {lappend byMetric([lindex $histogram 0]) $histogram}
        set listed [concat {*}[lmap mid [lsort -integer [array names byMetric]] {highest $byMetric($mid)}]]
        append title ": the highest [llength $listed] of [pleat::quantity [llength $::asked]]"
    }
    .body.top.asked.title configure -text $title
    $::tables(asked) configure -rows [lmap histogram $listed {
        lassign $histogram mid rid
        set detail [lassign [split [pleat::resourceLabel $rid] ·] name]
        list $histogram [list [string trim $name] [string trim [join $detail ·]]] [Dg metricname $mid] \
            [pleat::statistic $histogram [expr {[Dg state] eq "live" ? "recent" : "average"}]] \
            [pleat::statistic $histogram total] {Plot ✕}
    }]
}

proc actOnAsked {histogram action} {
    if {$action eq "Plot"} {return [pleat::openVisi timeplot [list $histogram]]}
    dict set ::pinned $histogram 0
    if {![dict exists $::panelled $histogram]} {pleat::remove [list $histogram]}
    noteChange
}

# ---- Keeping up

proc refresh {} {
    after cancel $::timer
    set ::timer ""
    if {$::changed} {
        set ::changed 0
        findAsked
        # Once pleat has gone, the last list stays.
        try readNodes trap {DG REFUSED} {} {}
    }
    showProcedures
    showProcesses
    showAsked
    if {[Dg state] ne "live"} {
        foreach button {pause detach launch attach newphase} {.bar.$button state disabled}
        foreach tile [winfo children .body.tiles] {$tile.spark configure -statistic average}
        $::tables(asked) configure -empty "Press Measure… to see more of what was recorded."
        pleat::hint "Rates and levels are means · ≈ marks an estimate from samples"
    }
}

proc refreshAfter {milliseconds args} {
    if {$::timer eq ""} {set ::timer [after $milliseconds refresh]}
}

# The first data shows at once, and so does whatever the user has just done.
proc noteChange {{urgent 1}} {
    set ::changed 1
    if {$urgent || [pleat::elapsed] < 1} {
        after cancel $::timer
        set ::timer [after 10 refresh]
    }
    refreshAfter $::refreshInterval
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
    if {"Opcode" in [Dg hierarchies]} {pleat::menuItem $menu Opcodes {pleat::attempt Dg open opcodes}}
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
    pack [ttk::label .bar.title -width 1 -style Muted.TLabel] -side left -fill x -expand 1 -padx [px 6]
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
        -empty "No procedure has been seen using the processor." -columns {
            {title Procedure kind name} {title "Share of CPU" kind bar width 140} {title History kind spark width 84}
            {kind links width 118}
        }
    addTable $top processes "Hosts and processes" actOnProcess \
        -empty "No process yet.\nPress Start… or Attach…" -columns {
            {title Name kind name} {title State kind status width 84} {title CPU kind number width 96}
            {title Memory kind number width 84} {kind links width 124}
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

# `pinned` says, of histograms that the panels use too, whether the user's list shows them.
# Whole-program cpu is what a visi gets when nothing was asked for.
set pinned {}
foreach histogram [Dg histograms] {dict set pinned $histogram [expr {$histogram ni [Dg histograms cpu ""]}]}
lassign {{} {} "" 1} picked asked timer changed
array set nodes {Machine {} Process {}}
# A recording may lack some of these, and its panels then say so.
foreach pair $background {try {Dg start {*}$pair} trap {DG REFUSED} {} {}}

if {![pleat::hasDisplay]} {
    pleat::visi workbench Workbench plot -histograms {{cpu {}} {sync_wait {}} {io_wait {}}}
    return
}
pleat::window Workbench 1280 800
wm minsize . [expr {min([px 1080], [winfo screenwidth .])}] [px 560]
pleat::hint "≈ marks an estimate from samples"
buildBar
buildTiles
buildPanels
Dg listen data [list refreshAfter $refreshInterval]
Dg listen config {noteChange 0}
Dg listen resources {noteChange 0}
foreach event {phase end lost} {Dg listen $event noteChange}
noteChange
