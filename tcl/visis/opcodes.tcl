# What a traced program executes: bars by label and by routine, the opcode map, hot addresses and the registers.
package require pleat

if {![pleat::hasDisplay]} {
    puts stderr "opcodes: there is no display; the summary and `pleat report` give the same figures"
    return
}

set shownAddresses 500
# The counts at the last reset, by histogram and by {table machine key}.
set baseline {}
# What the map shows: the colour, and {count text labels}, of each opcode that has run.
set painted {}
set cells {}
set view Opcode
set speed 5
set timer ""
set drawnAt 0
set pointer ""

proc since {key count} {
    expr {[dict exists $::baseline $key] ? $count - [dict get $::baseline $key] : $count}
}

proc total {histogram} {since $histogram [expr {round([Dg sum {*}$histogram])}]}

proc share {count all} {expr {$all > 0 ? [list [expr {100.0 * $count / $all}] %] : ""}}

# The histograms of a metric that refine this hierarchy alone, by their path. The whole program's path is empty.
proc histogramsOf {metric hierarchy} {
    set found {}
    foreach pattern [list "" $hierarchy/* $hierarchy/*/*] {
        foreach histogram [Dg histograms $metric $pattern] {
            dict set found [Dg path [lindex $histogram 1] $hierarchy] $histogram
        }
    }
    return $found
}

# The rows of a trace table that have counted since the reset, as {key count text place}, the highest first.
proc traceCounts {table args} {
    lsort -integer -decreasing -index 1 [lmap row [Dg trace $table {*}$args] {
        lassign $row machine key count text place
        set count [since [list $table $machine $key] $count]
        if {$count == 0} continue
        list $key $count $text $place
    }]
}

# Returns the total.
proc drawBars {} {
    set counts [histogramsOf instructions $::view]
    if {![dict exists $counts {}]} {return 0}
    set whole [dict get $counts {}]
    set all [total $whole]
    .body.bars.title configure -text [pleat::quantity $all instructions [pleat::marks $whole]][expr {
        $::baseline eq "" ? "" : " since the reset"}]
    set calls [histogramsOf procedure_calls Procedure]
    set columns {{title Opcode kind text width 170} {title Instructions kind bar} {title Share kind number width 80}}
    if {$::view eq "Procedure"} {
        set columns [lreplace $columns 0 0 {title Routine kind text width 200}]
        lappend columns {title Calls kind number width 110}
    }
    $::bars configure -columns $columns -rows [lmap {path histogram} [dict remove $counts {}] {
        set count [total $histogram]
        list $path [lindex $path end] [list $count "" [pleat::marks $histogram]] [share $count $all] \
            [expr {[dict exists $calls $path] ? [total [dict get $calls $path]] : ""}]
    }]
    $::bars redraw
    return $all
}

proc drawAddresses {all} {
    # After a reset, any address may be among the hottest.
    set rows [traceCounts addresses {*}[expr {$::baseline eq "" ? $::shownAddresses : ""}]]
    $::addresses configure -rows [lmap row [lrange $rows 0 $::shownAddresses-1] {
        lassign $row address count text place
        regexp {^(?:([^/]*\.so[^/]*)/)?(.*)} $place - library routine
        list $address [format %08x $address] [list $routine $library] $text $count [share $count $all]
    }]
}

proc paint {opcode color} {
    set left [expr {$opcode % 256 * $::zoom}]
    set top [expr {$opcode / 256 * $::zoom}]
    opcodeMap put [list $color] -to $left $top [expr {$left + $::zoom}] [expr {$top + $::zoom}]
}

# Counts span many powers of ten, so the colours follow their logarithm.
proc drawMap {} {
    set rows [traceCounts opcodes]
    set colors [lrange [pleat::heatColors] 12 end]
    set scale [expr {$rows eq "" ? 0 : ([llength $colors] - 1) / log([lindex $rows 0 1] + 1)}]
    lassign [list $::painted {} {}] earlier ::painted ::cells
    foreach row $rows {
        set details [lassign $row opcode]
        set color [lindex $colors [expr {int($scale * log([lindex $details 0] + 1))}]]
        if {![dict exists $earlier $opcode] || [dict get $earlier $opcode] ne $color} {paint $opcode $color}
        dict unset earlier $opcode
        dict set ::painted $opcode $color
        dict set ::cells $opcode $details
    }
    foreach opcode [dict keys $earlier] {paint $opcode [unused $opcode]}
    describe $::pointer
}

# Each of the 16 bands holds the opcodes that share their first hexadecimal digit.
proc unused {opcode} {expr {$opcode & 0x1000 ? "#121319" : "#06070a"}}

proc point {x y} {
    lassign [lmap place [list $x $y] {expr {max(0, min(255, $place / $::zoom))}}] column row
    # A cell is hard to hit, so one that has run is taken from next to the pointer too.
    foreach {across down} {0 0 -1 0 1 0 0 -1 0 1 -1 -1 1 -1 -1 1 1 1} {
        set opcode [expr {($row + $down) * 256 + $column + $across}]
        if {[dict exists $::cells $opcode]} {return [describe $opcode]}
    }
    describe [expr {$row * 256 + $column}]
}

proc describe {opcode} {
    set ::pointer $opcode
    if {$opcode eq ""} {
        set text "High byte down, low byte across; brighter ran more often.\nPoint at a cell for its disassembly."
    } elseif {[dict exists $::cells $opcode]} {
        lassign [dict get $::cells $opcode] count instruction labels
        set text "[format {$%04X} $opcode]   $instruction\n[pleat::quantity $count times]   $labels"
    } else {
        set text "[format {$%04X} $opcode]\nhas not run"
    }
    .body.map.readout configure -text $text
}

proc drawRegisters {} {
    set text ""
    foreach row [Dg trace registers] {
        lassign $row - number value name place
        append text [expr {$number == 0 ? "" : $number % 4 == 0 ? "\n" : "   "}] [format "%-3s %08x" $name $value]
        if {$place ne ""} {append text " in [string range $place 0 29]"}
    }
    if {$text ne ""} {.body.registers.values configure -text $text -font TkFixedFont}
}

proc draw {} {
    after cancel $::timer
    set ::timer ""
    set all [drawBars]
    if {[Dg state] ne "lost"} {
        drawAddresses $all
        drawMap
        drawRegisters
    }
    set ::drawnAt [clock milliseconds]
}

proc interval {} {lindex {2500 1500 1000 500 250 100} [expr {round($::speed) - 1}]}

proc drawSoon {args} {
    after cancel $::timer
    set ::timer [after [expr {max(0, $::drawnAt + [interval] - [clock milliseconds])}] draw]
}

proc showSpeed {args} {
    .bar.interval configure -text "every [pleat::duration [expr {[interval] / 1000.0}]]"
    drawSoon
}

proc reset {} {
    if {[Dg state] ne "live"} return
    foreach histogram [Dg histograms] {dict set ::baseline $histogram [expr {round([Dg sum {*}$histogram])}]}
    foreach table {opcodes addresses} {
        foreach row [Dg trace $table] {dict set ::baseline [list $table {*}[lrange $row 0 1]] [lindex $row 2]}
    }
    .bar.all state !disabled
    draw
}

proc showAll {} {
    set ::baseline {}
    .bar.all state disabled
    draw
}

proc buildControls {} {
    pleat::control left [ttk::frame .bar.view]
    foreach {name label value} {opcodes Opcodes Opcode routines Routines Procedure} {
        pack [ttk::radiobutton .bar.view.$name -text $label -value $value -variable ::view -style Toolbutton \
            -command draw] -side left -fill y
    }
    pleat::control left [ttk::button .bar.reset -text Reset -command reset]
    pleat::control left [ttk::button .bar.all -text "Show all" -command showAll -state disabled]
    pleat::control left [ttk::label .bar.update -text "   Update speed"]
    pack [ttk::scale .bar.speed -from 1 -to 6 -variable ::speed -length [pleat::px 130] -command showSpeed] -side left
    pleat::control left [ttk::label .bar.interval -style Muted.TLabel -padding [list [pleat::px 6] 0]]
    if {[Dg state] eq "live"} {
        pleat::hint "Click the bars or the map to count from zero"
    } else {
        .bar.reset state disabled
    }
    Dg listen end {apply {{} {
        .bar.reset state disabled
        pleat::hint ""
    }}}
}

proc isX86Only {} {
    set architectures [lmap node [Dg children Machine] {dict filter [Dg facts [dict get $node name]] key architecture}]
    expr {[lsort -unique $architectures] eq {{architecture x86_64}}}
}

proc buildPanels {} {
    foreach {name title} {bars Instructions addresses "Hot addresses" map "Opcode map" registers Registers} {
        pleat::card .body.$name $title
    }
    set ::bars [pleat::table .body.bars.table -columns {{title Opcode}} -sort 1 -height 1 -width 1 \
        -empty "Nothing has been counted here.\nRoutines need symbols, and counting by address."]
    set ::addresses [pleat::table .body.addresses.table -height 1 -width 1 \
        -empty "No addresses yet.\nThey are counted where there are symbols, or with --by address." -columns {
            {title Address kind text width 130} {title Routine kind name} {title Instruction kind text}
            {title Count kind number width 110} {title Share kind number width 70}
        }]
    pack $::bars -fill both -expand 1
    pack $::addresses -fill both -expand 1
    bind $::bars <<Select>> reset

    set side [expr {256 * $::zoom}]
    image create photo opcodeMap -width $side -height $side
    for {set band 0} {$band < 16} {incr band} {
        opcodeMap put [list [unused [expr {$band << 12}]]] -to 0 [expr {$band * $side / 16}] $side $side
    }
    set margin [pleat::px 10]
    pack [label .body.map.picture -image opcodeMap -borderwidth 0 -highlightthickness 0 -cursor crosshair] -padx $margin
    pack [ttk::label .body.map.readout -style Card.TLabel -font pleat-normal -width 1 -padding $margin] -fill x
    bind .body.map.picture <Motion> {point %x %y}
    bind .body.map.picture <Leave> {describe ""}
    bind .body.map.picture <ButtonPress-1> reset
    pack [ttk::label .body.registers.values -style Card.TLabel -font pleat-normal -anchor nw \
        -padding $margin -text "Trace with --registers to see them."] -fill both -expand 1

    set gap [pleat::px 8]
    grid .body.bars -row 0 -column 0 -sticky nsew -pady [list 0 $gap]
    grid .body.addresses -row 1 -rowspan 2 -column 0 -sticky nsew
    grid .body.map -row 0 -rowspan 2 -column 1 -sticky nsew -padx [list $gap 0] -pady [list 0 $gap]
    grid .body.registers -row 2 -column 1 -sticky nsew -padx [list $gap 0]
    # The map is of 16-bit opcodes, which only a 68020 has.
    if {[isX86Only]} {
        grid remove .body.map
        grid .body.registers -row 0 -rowspan 3 -column 1
    }
    grid columnconfigure .body 0 -weight 1
    grid rowconfigure .body 0 -weight 3
    grid rowconfigure .body 1 -weight 1
}

pleat::window Opcodes 1240 830
set zoom [expr {max(1, (min([pleat::px 830], [winfo screenheight .]) - [pleat::px 280]) / 256)}]
buildControls
buildPanels
pleat::control right [pleat::menuButton .bar.save Save [list pleat::fillSaveMenu $bars]]
if {"Opcode" in [Dg hierarchies]} {
    set wanted {instructions Opcode instructions Opcode/* instructions Procedure/* instructions Procedure/*/*}
    # On a machine that is not traced, these would put a probe on every function.
    if {[llength [Dg children Machine]] == 1} {lappend wanted procedure_calls Procedure/* procedure_calls Procedure/*/*}
    foreach {metric focus} $wanted {
        if {[Dg check $metric $focus] eq ""} {Dg start $metric $focus}
    }
    foreach event {config data phase end} {Dg listen $event drawSoon}
    Dg listen phase showAll
    showSpeed
} else {
    pleat::notice "This run traces no instructions. Start one with `pleat trace`."
}
