# Starts phases, lists them, and plots the one selected at its own resolution.
package require pleat

proc listPhases {} {
    set rows {}
    foreach phase [Dg phases] {
        dict with phase {}
        set index [llength $rows]
        set going [expr {$end eq "" && [Dg state] eq "live"}]
        if {$end eq "" && !$going} {set end $::runEnd}
        lappend rows [list $index [pleat::phaseName $index] [expr {$going ? {"going on" good} : {over muted}}] \
            [list $begin seconds] [if {$end ne ""} {list [expr {$end - $begin}] seconds}]]
    }
    .body.list.table configure -rows $rows
    .body.list.table selection [Dg phase]
    .bar.start state [expr {[Dg state] eq "live" ? "!disabled" : "disabled"}]
}

proc noteEnd {} {
    set ::runEnd [expr {[dict get [lindex [Dg phases] [Dg phase]] begin] + [pleat::elapsed]}]
    listPhases
}

proc startPhase {} {
    set name [string trim [.bar.name get]]
    if {$name eq ""} {set name "phase [llength [Dg phases]]"}
    if {[pleat::attempt Dg newphase $name]} {.bar.name delete 0 end}
}

set runEnd ""
set plot [pleat::visi phases Phases plot]
if {$plot eq ""} return
pleat::control left [ttk::label .bar.label -text " New phase"]
pleat::control left [ttk::entry .bar.name -width 20]
pleat::control left [ttk::button .bar.start -text Start -command startPhase]
pack [pleat::card .body.list] -side bottom -before .body.card -fill x -pady [list [pleat::px 8] 0]
pack [pleat::table .body.list.table -height 132 -columns {
    {title Phase} {title State kind status width 110} {title Start kind number width 120}
    {title Length kind number width 120}
}] -fill both
pleat::hint "Select a phase to see it in its own, finer buckets"
bind .bar.name <Return> {.bar.start invoke}
bind .body.list.table <<Select>> {pleat::attempt Dg showphase %d}
Dg listen phase listPhases
Dg listen end noteEnd
listPhases
