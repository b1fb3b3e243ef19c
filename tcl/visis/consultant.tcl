# The consultant's findings and its search tree. A click on either plots the evidence.
package require pleat
namespace import pleat::px

set refreshInterval 500
set meanings {
    cpu_bound Computing sync_wait "Waiting for locks or messages" io_wait "Waiting for I/O"
    small_io "Small reads and writes" imbalance "Uneven load"
}
set verdicts {testing {testing warning} holds {true bad} held {"was true" warning} refuted {false muted}}

proc meaning {hypothesis} {
    expr {[dict exists $::meanings $hypothesis] ? [dict get $::meanings $hypothesis] : $hypothesis}
}

proc percent {claim} {list [expr {round(100 * [dict get $claim share])}] % estimated}

proc place {resource} {
    set procedure [lindex [dict get [Dg focus $resource] Procedure] end]
    expr {$procedure eq "" ? "the whole program" : $procedure}
}

# The name of what a step adds to its parent's focus.
proc refinement {step parent} {
    set before [Dg focus [dict get $parent resource]]
    dict for {hierarchy path} [Dg focus [dict get $step resource]] {
        if {$path ne [dict get $before $hierarchy]} {return [list [lindex $path end] [string tolower $hierarchy]]}
    }
}

# Rows for the steps below the one at `above`. A row's id outlasts the list, in which steps move.
proc treeRows {steps children above parentId depth} {
    set rows {}
    foreach index [expr {[dict exists $children $above] ? [dict get $children $above] : {}}] {
        set step [lindex $steps $index]
        dict with step {}
        if {$depth == 0} {
            set name [list [meaning $hypothesis] $hypothesis]
        } else {
            set name [refinement $step [lindex $steps $parent]]
            if {[lindex $name 1] eq "procedure"} {lset name 1 ""}
        }
        set id [list {*}$parentId [lindex $name 0]]
        set ::claims($id) $step
        lappend rows [list $id [list {*}$name $depth] [dict get $::verdicts $verdict] [percent $step]] \
            {*}[treeRows $steps $children $index $id [expr {$depth + 1}]]
    }
    return $rows
}

proc showSearch {steps} {
    set children {}
    for {set index 0} {$index < [llength $steps]} {incr index} {
        dict lappend children [dict get [lindex $steps $index] parent] $index
    }
    $::search configure -rows [treeRows $steps $children -1 search 0]
    if {[pleat::stretchText] ne ""} {
        $::search configure -empty "The search is shown only for the whole run."
        $::findings configure -empty "No finding touches this stretch."
    } elseif {$steps eq "" && [Dg state] ne "live"} {
        $::findings configure -empty "This run was not consulted.\nRun it again with --consult."
    } elseif {[Dg state] ne "live" || [pleat::elapsed] > 3} {
        $::findings configure -empty "No bottleneck [expr {[Dg state] eq "live" ? "so far" : "was found"}]."
    }
}

proc showFindings {found} {
    set rows [lmap finding $found {
        dict with finding {}
        set id [list finding $hypothesis [dict get [Dg focus $resource] Procedure]]
        set ::claims($id) $finding
        list $id [list "$hypothesis in [place $resource]"] [list $from seconds] [list $to seconds] [percent $finding] \
            [expr {[pleat::hasSource] ? "Source" : ""}]
    }]
    $::findings configure -rows $rows
    if {!$::chosen && $rows ne ""} {
        $::findings selection [lindex $rows 0 0]
        select [lindex $rows 0 0]
    }
}

proc select {id} {
    if {![info exists ::claims($id)]} return
    set claim $::claims($id)
    set ::selected $id
    if {[dict exists $claim text]} {
        set words [string toupper [dict get $claim text] 0 0].
    } else {
        set words "[meaning [dict get $claim hypothesis]] in [place [dict get $claim resource]]:\
            [format %.0f%% [lindex [percent $claim] 0]] of the time."
    }
    .body.evidence.words configure -text $words
    if {[dict get $claim evidence] eq [$::plot cget -histograms]} return
    # A recording has only the evidence of what became a finding.
    foreach pair [dict get $claim evidence] {try {Dg start {*}$pair} trap {DG REFUSED} {} {}}
    $::plot configure -histograms [dict get $claim evidence]
}

proc choose {id other} {
    set ::chosen 1
    $other selection ""
    select $id
}

proc showSource {id link} {
    set claim $::claims($id)
    set metric [string map {small_io io_wait} [dict get $claim hypothesis]]
    choose $id $::search
    pleat::openSource [pleat::lineMetrics $metric] [dict get $claim resource]
}

proc refresh {} {
    set ::timer ""
    # Once pleat has gone, the last lists stay.
    try {
        lassign [list [Dg hypotheses] [Dg findings]] steps found
        array unset ::claims
        showSearch $steps
        showFindings $found
        select $::selected
    } trap {DG REFUSED} {} {}
}

proc refreshSoon {args} {
    if {$::timer eq ""} {set ::timer [after $::refreshInterval refresh]}
}

proc printFindings {} {
    foreach finding [Dg findings] {
        dict with finding {puts [format "%s %.0f%%: %s" $hypothesis [expr {100 * $share}] $text]}
    }
}

if {[Dg state] eq "live"} {try {Dg consult} trap {DG REFUSED} {} {}}
if {![pleat::hasDisplay]} {
    Dg listen end printFindings
    return
}

lassign {0 "" ""} chosen selected timer
pleat::window Consultant 1100 680
# The plot shows this until there is a finding.
pleat::attempt Dg start cpu ""
pack [ttk::label .bar.title -text " [string range [Dg title] 0 299]" -width 1 -style Muted.TLabel] \
    -side left -fill x -expand 1
pleat::card .body.findings Findings
pack [set findings [pleat::table .body.findings.table -width 100 -height 110 -empty "Searching…" -columns {
    {title Bottleneck kind name} {title From kind number width 66} {title To kind number width 66}
    {title "Share of the run" kind bar width 150} {kind links width 58}
}]] -fill both -expand 1
pack [set search [pleat::table [pleat::card .body.search "The search"].table -width 100 -height 100 \
        -empty "No hypothesis has been tested." -columns {
    {title Hypothesis kind name} {title Verdict kind status width 96} {title Share kind bar width 120}
}]] -fill both -expand 1
pleat::card .body.evidence Evidence
pack [ttk::label .body.evidence.words -style Card.TLabel -font pleat-normal -padding [list [px 11] [px 4]]] -fill x
pack [set plot [pleat::plot .body.evidence.plot -width 100 -height 100 -histograms {{cpu {}}}]] -fill both -expand 1
grid .body.search .body.findings -sticky nsew
grid ^ .body.evidence -sticky nsew -pady [list [px 8] 0]
grid configure .body.findings .body.evidence -padx [list [px 8] 0]
foreach column {0 1} weight {5 6} {grid columnconfigure .body $column -weight $weight -uniform columns}
grid rowconfigure .body 1 -weight 1
pleat::control right [pleat::menuButton .bar.save Save [list pleat::fillSaveMenu $plot]]
pleat::hint "Click a finding or a step to plot its evidence"

bind .body.evidence.words <Configure> {%W configure -wraplength [expr {%w - [pleat::px 24]}]}
bind $findings <<Select>> {choose %d $search}
bind $findings <<Link>> {showSource {*}%d}
bind $search <<Select>> {choose %d $findings}
foreach event {data end} {Dg listen $event refreshSoon}
refresh
