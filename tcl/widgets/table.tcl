# The table, and the bars, which are a table too. Only the rows in view are drawn.
oo::class create pleat::Table {
    superclass pleat::Chart
    # Edges holds each column's left and right, and Links the {left right row word} drawn. First is the top row in view.
    # Held says that the rows are out of order, for the pointer's sake.
    variable Path Canvas Width Height Pointer Content Columns Edges Links First Selected Moved Thumb Tops Arranged Held

    constructor {args} {
        lassign {{} {} {} 0 {} 0 0 0 0} Columns Edges Links First Selected Moved Thumb Arranged Held
        set Content [pleat::GivenRows new {} {}]
        next {*}$args
    }

    destructor {
        $Content destroy
        next
    }

    method Specs {} {
        dict merge [next] {
            -columns {"" list} -rows {"" list} -statistic {current {current recent average total}}
            -sort {"" integer} -order {decreasing {increasing decreasing}}
        }
    }

    method configure {args} {
        if {[llength $args] > 1} {set Arranged 0}
        next {*}$args
    }

    method Hear {event args} {
        if {[my cget -columns] ne "" && $event ne "uncovered"} return
        set Arranged 0
        next $event {*}$args
    }

    method ContentClass {} {return ::pleat::ResourceRows}

    method NewContent {} {
        if {[my cget -columns] ne ""} {return [GivenRows new [my cget -columns] [my cget -rows]]}
        [my ContentClass] new [my histograms] [my cget -statistic] [my cget -names]
    }

    method Arrange {} {
        if {$Arranged} return
        lassign [list $Content [my NewContent]] earlier Content
        set Columns [$Content columns]
        set sort [my cget -sort]
        if {$sort ne "" && $sort >= 0 && $sort < [llength $Columns]} {
            $Content sort $sort [my cget -order]
            # Rows hold still under a moving pointer, so that a click hits what it was aimed at.
            set Held [expr {$Pointer ne "" && [clock milliseconds] - $Moved < 2000}]
            if {$Held && [info object class $earlier] eq [info object class $Content]} {$Content follow [$earlier keys]}
        }
        $earlier destroy
        set Tops [my BarTops]
        set Arranged 1
    }

    method Pitch {} {px 26}
    method Capacity {} {expr {max(1, $Height / [my Pitch] - 1)}}

    method LayOutColumns {} {
        set room [expr {$Width - [px 16]}]
        lassign {0 0} fixed weights
        foreach column $Columns {
            dict with column {}
            if {$width eq ""} {set weights [expr {$weights + $weight}]} else {incr fixed [px $width]}
        }
        set squeeze [expr {min(1, ($weights > 0 ? 0.75 : 1.0) * $room / max($fixed, 1))}]
        set x [px 4]
        set Edges [lmap column $Columns {
            dict with column {}
            set share [expr {$width eq "" ? ($room - $fixed * $squeeze) * $weight / $weights : [px $width] * $squeeze}]
            list [expr {$x + [px 8]}] [expr {[incr x [expr {int($share)}]] - [px 6]}]
        }]
    }

    method Draw {surface} {
        my Arrange
        set Links {}
        if {![$Content count]} {return [my DrawEmpty $surface]}
        my LayOutColumns
        set pitch [my Pitch]
        set First [expr {max(0, min($First, [$Content count] - [my Capacity]))}]
        set y $pitch
        for {set index $First} {$index < [$Content count] && $y < $Height} {incr index} {
            set cells [lassign [$Content row $index] id]
            set background [my Background $id]
            if {$background ne [color panel]} {$surface box 0 $y $Width [expr {$y + $pitch}] $background}
            foreach column $Columns edges $Edges cell [lrange $cells 0 [llength $Columns]-1] {
                my DrawCell $surface $column $cell {*}$edges [expr {$y + $pitch / 2}] $background $index
            }
            incr y $pitch
            my DrawRule $surface $y
        }
        my DrawHeader $surface
        if {[$Content count] > [my Capacity]} {my DrawThumb $surface}
    }

    method Background {id} {color [expr {[list $id] eq $Selected ? "selected" : "panel"}]}
    method DrawRule {surface y} {$surface line [list 0 $y $Width $y] [color grid]}

    method DrawThumb {surface} {
        set track [expr {$Height - [my Pitch]}]
        set length [expr {max([px 24], $track * [my Capacity] / [$Content count])}]
        set top [expr {[my Pitch] + ($track - $length) * $First / ([$Content count] - [my Capacity])}]
        $surface box [expr {$Width - [px 8]}] $top [expr {$Width - [px 3]}] [expr {$top + $length}] \
            [Mix [color border] [color muted] 0.3]
    }

    method DrawHeader {surface} {
        set index 0
        foreach column $Columns edges $Edges {
            lassign $edges left right
            set title [dict get $column title]
            if {$index eq [my cget -sort]} {append title [expr {[my cget -order] eq "increasing" ? " ▴" : " ▾"}]}
            set numeric [expr {[dict get $column kind] in {number line}}]
            $surface text [expr {$numeric ? $right : $left}] [expr {[my Pitch] / 2}] \
                [fit small $title [expr {$right - $left}]] [color muted] [expr {$numeric ? "e" : "w"}] small
            incr index
        }
        set focused [expr {$Path ne "" && [focus] eq $Path}]
        $surface line [list 0 [my Pitch] $Width [my Pitch]] [color [expr {$focused ? "accent" : "border"}]]
    }

    # Bars of one column and unit share a scale, which ends at the largest.
    method BarTops {} {
        set tops {}
        for {set index 0} {$index < [llength $Columns]} {incr index} {
            set column [lindex $Columns $index]
            if {[dict get $column kind] ne "bar"} continue
            foreach cell [$Content longBars $index] {
                lassign $cell value units
                if {$value ne "" && (![dict exists $tops $column $units] || $value > [dict get $tops $column $units])} {
                    dict set tops $column $units $value
                }
            }
        }
        return $tops
    }

    method Figure {column cell} {
        lassign $cell value units marks
        quantity $value [expr {$units eq "" ? [dict get $column units] : $units}] $marks
    }

    method DrawCell {surface column cell left right y background index} {
        set room [expr {$right - $left}]
        switch -- [dict get $column kind] {
            text {$surface text $left $y [FitName normal $cell $room] [color text]}
            code {$surface text $left $y [fit code $cell $room] [color text] w code}
            name {my DrawName $surface $cell $left $right $y}
            status {
                if {$cell ne ""} {
                    $surface text $left $y [fit small "● [lindex $cell 0]" $room] [color [lindex $cell 1]] w small
                }
            }
            number {
                if {$cell eq ""} return
                $surface text $right $y [FitFigure normal [my Figure $column $cell] $room] [color text] e
            }
            bar {my DrawBar $surface $column $cell $left $right $y}
            spark {
                if {$cell eq ""} return
                DrawSpark $surface $cell $left [expr {$y - [px 9]}] $room [px 19] $background [seriesColor 0]
            }
            links {
                foreach word $cell {
                    $surface text $left $y $word [color accent] w small
                    set end [expr {$left + [TextWidth small $word] + [px 5]}]
                    lappend Links [list [expr {$left - [px 5]}] $end $index $word]
                    set left [expr {$end + [px 5]}]
                }
            }
            default {Choose kind [dict get $column kind] {text code name status number bar spark links}}
        }
    }

    method DrawName {surface cell left right y} {
        lassign $cell name detail depth
        if {$depth ne ""} {incr left [expr {$depth * [px 14]}]}
        set shown [FitName normal $name [expr {$right - $left}]]
        $surface text $left $y $shown [color text]
        incr left [expr {[TextWidth normal $shown] + [px 8]}]
        if {$right - $left > min([px 70], [TextWidth small $detail])} {
            $surface text $left $y [fit small $detail [expr {$right - $left}]] [color muted] w small
        }
    }

    method DrawBar {surface column cell left right y} {
        lassign $cell value units - series
        set figure [my Figure $column $cell]
        set room [expr {$right - $left}]
        set reserve [expr {[px 8] + max([TextWidth normal $figure], min($room / 2, [px 150]))}]
        set length 0
        if {$value ne "" && $value > 0} {
            set share [expr {double($value) / [dict get $Tops $column $units]}]
            set length [expr {int(ceil(max($room - $reserve, 1) * $share))}]
            $surface box $left [expr {$y - [px 7]}] [expr {$left + $length}] [expr {$y + [px 7]}] \
                [seriesColor [expr {$series eq "" ? 0 : $series}]]
        }
        $surface text [expr {$left + $length + [px 6]}] $y $figure [color text]
    }

    # The picture is as tall as its rows, of which it takes the first thousand.
    method svg {} {
        my Arrange
        set onScreen [list $Height $First]
        lassign [list [expr {[my Pitch] * (1 + max(1, min([$Content count], 1000))) + 1}] 0] Height First
        try next finally {
            lassign $onScreen Height First
            if {$Path ne ""} {my Schedule}
        }
    }

    method Csv {sink} {
        my Arrange
        $Content csv $sink
    }

    # A list of the selected row's id, or an empty one. With an id, selects that row and scrolls to it.
    method selection {args} {
        if {$args eq ""} {return $Selected}
        my Arrange
        my Select [$Content find [lindex $args 0]]
    }

    method Select {index} {
        set Selected [expr {$index < 0 ? "" : [lrange [$Content row $index] 0 0]}]
        if {$index >= 0} {set First [expr {max($index - [my Capacity] + 1, min($First, $index))}]}
        my Schedule
    }

    # The row's place, -1 for the header, or empty.
    method IndexAt {y} {
        set index [expr {$y / [my Pitch] - 1}]
        expr {![$Content count] || $index + $First >= [$Content count] ? "" : $index < 0 ? -1 : $index + $First}
    }

    method ColumnAt {x} {
        set index 0
        while {$index < [llength $Edges] - 1 && $x > [lindex $Edges $index 1] + [px 6]} {incr index}
        return $index
    }

    method LinkAt {x index} {
        foreach link $Links {
            if {$index eq [lindex $link 2] && $x >= [lindex $link 0] && $x < [lindex $link 1]} {return [lindex $link 3]}
        }
    }

    method Point {x y} {
        set Moved [clock milliseconds]
        next $x $y
        if {$x eq "" && $Held} {
            set Arranged 0
            my Schedule
        }
    }

    method Hover {x y} {
        set index [my IndexAt $y]
        $Canvas configure -cursor [expr {$index eq -1 || [my LinkAt $x $index] ne "" ? "hand2" : ""}]
        if {$index in {"" -1}} return
        set top [expr {$y / [my Pitch] * [my Pitch]}]
        $Canvas create rectangle 0 $top [px 3] [expr {$top + [my Pitch]}] -fill [color accent] -width 0 -tags hover
        set column [my ColumnAt $x]
        set cell [lindex [$Content row $index] $column+1]
        set room [expr {[lindex $Edges $column 1] - [lindex $Edges $column 0]}]
        switch -- [dict get [lindex $Columns $column] kind] {
            text - code {set whole $cell}
            name {set whole [join [lrange $cell 0 1] "  "]}
            number {set whole [my Figure [lindex $Columns $column] $cell]}
            default return
        }
        if {[fit normal $whole $room] ne $whole} {my Tip $x $y $whole}
    }

    method Press {x y} {
        set index [my IndexAt $y]
        set Thumb [expr {$x >= $Width - [px 12] && [$Content count] > [my Capacity]}]
        if {$Thumb} {return [my Drag $x $y]}
        if {$index eq -1} {return [my SortBy [my ColumnAt $x]]}
        if {$index eq ""} return
        my Select $index
        set link [my LinkAt $x $index]
        if {$link ne ""} {return [my Announce <<Link>> [list {*}$Selected $link]]}
        my Announce <<Select>> [lindex $Selected 0]
    }

    method SortBy {column} {
        set kind [dict get [lindex $Columns $column] kind]
        if {$kind in {spark links}} return
        set rising [expr {$column eq [my cget -sort] ? [my cget -order] eq "decreasing" : $kind ni {number bar}}]
        lassign {0 0} Moved First
        my configure -sort $column -order [expr {$rising ? "increasing" : "decreasing"}]
        my redraw
    }

    method DoubleClick {x y} {
        set index [my IndexAt $y]
        if {$index in {"" -1} || $Thumb} {return [my Press $x $y]}
        if {[my LinkAt $x $index] eq ""} {my Announce <<Activate>> [lindex [$Content row $index] 0]}
    }

    method Drag {x y} {
        if {!$Thumb} return
        set First [expr {($y - [my Pitch]) * [$Content count] / max($Height - [my Pitch], 1) - [my Capacity] / 2}]
        my Schedule
    }

    method Wheel {steps x} {
        incr First [expr {3 * $steps}]
        my Schedule
    }

    method Key {name} {
        if {![$Content count]} return
        set index [expr {$Selected eq "" ? -1 : [$Content find [lindex $Selected 0]]}]
        set moves [dict create Up -1 Down 1 Prior -[my Capacity] Next [my Capacity] \
            Home -[$Content count] End [$Content count]]
        if {[dict exists $moves $name]} {
            my Select [expr {max(0, min($index + [dict get $moves $name], [$Content count] - 1))}]
            my Announce <<Select>> [lindex $Selected 0]
        } elseif {$index >= 0 && $name in {Return KP_Enter Delete}} {
            my Announce [expr {$name eq "Delete" ? "<<Delete>>" : "<<Activate>>"}] [lindex $Selected 0]
        }
    }
}

oo::class create pleat::Bars {
    superclass pleat::Table

    method ContentClass {} {return ::pleat::HistogramBars}
}

pleat::defineWidget table ::pleat::Table
pleat::defineWidget bars ::pleat::Bars
