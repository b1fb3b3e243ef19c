# Curves over time: the plot, with a pane and an axis for each unit, and the sparkline.
oo::class create pleat::Plot {
    superclass pleat::TimeChart
    # Panes holds {top bottom scale histograms}, and Keys the legend's {left top right bottom histogram}.
    # Slots has the colour's number for each curve, which stays once there was data to rank them by (Ranked).
    # Hidden lists those that the user has clicked away.
    variable Canvas Width Height Area From To Panes Keys Hidden Slots Ranked OneMetric

    constructor {args} {
        lassign {0} Ranked Panes Keys Hidden Slots
        next {*}$args
    }

    method Specs {} {dict merge [next] {-legend {1 boolean} -most {1000 integer}}}

    # By units, the histograms to draw: of more than -most, the highest. Of more than there are colours, the highest
    # come first, and so each get a colour of their own.
    method Groups {} {
        set metrics [byMetric [my histograms]]
        set OneMetric [expr {[dict size $metrics] == 1}]
        set groups {}
        dict for {mid histograms} $metrics {
            if {[llength $histograms] > min([my cget -most], [llength [color series]])} {
                set histograms [highest $histograms average [my cget -most]]
            }
            dict lappend groups [Dg metricunits $mid] {*}$histograms
        }
        return $groups
    }

    # A curve keeps its colour when others come and go, and a resource has one colour in all panes where it can.
    method AssignColors {groups} {
        lassign [list $Slots {} {} {} 0] earlier Slots used byResource fresh
        foreach histogram [concat {*}[dict values $groups]] {
            if {![dict exists $earlier $histogram]} continue
            dict set Slots $histogram [set slot [dict get $earlier $histogram]]
            dict set used $slot {}
            dict set byResource [lindex $histogram 1] $slot
        }
        foreach histograms [dict values $groups] {
            set inPane {}
            foreach histogram $histograms {
                if {[dict exists $Slots $histogram]} {dict set inPane [dict get $Slots $histogram] {}}
            }
            foreach histogram $histograms {
                if {[dict exists $Slots $histogram]} continue
                set rid [lindex $histogram 1]
                set slot [expr {[dict exists $byResource $rid] ? [dict get $byResource $rid] : ""}]
                if {$slot eq "" || [dict exists $inPane $slot] || [Dg label $rid] eq "whole program"} {
                    while {[dict exists $used $fresh]} {incr fresh}
                    dict set byResource $rid [set slot $fresh]
                }
                dict set Slots $histogram $slot
                dict set used $slot {}
                dict set inPane $slot {}
            }
        }
    }

    method Color {histogram} {seriesColor [dict get $Slots $histogram]}

    # Leaves out what all curves have in common.
    method Label {histogram} {
        lassign $histogram mid rid
        if {[my cget -names] eq "short" && [dict size $Slots] > 1} {
            if {$OneMetric} {return [Dg label $rid]}
            if {[Dg label $rid] eq "whole program"} {return [Dg metricname $mid]}
        }
        histogramLabel $histogram [my cget -names]
    }

    method Draw {surface} {
        lassign {} Area Panes Keys
        if {[my histograms] eq ""} {return [my DrawEmpty $surface]}
        lassign [my view] From To
        set groups [my Groups]
        if {!$Ranked} {set Slots {}}
        my AssignColors $groups
        set header [px 26]
        set legend 0
        if {[my cget -legend] && $Height > [px 120]} {
            set legend [my DrawLegend $surface [concat {*}[dict values $groups]]]
        }
        set bottom [expr {$Height - [px 26] - $legend}]
        set pitch [expr {$bottom / [dict size $groups]}]
        set left [px [expr {[dict keys $groups bytes*] eq "" ? 52 : 78}]]
        set right [expr {$Width - [px 16]}]
        if {$pitch - $header < 4 || $right - $left < 4} {return [my DrawMessage $surface "Too small to draw in."]}
        set Area [list $left $header $right [expr {$pitch * [dict size $groups]}]]
        set ticks [my DrawTimeAxis $surface]
        set top 0
        dict for {units histograms} $groups {
            lappend titles [my DrawPane $surface $units $histograms [expr {$top + $header}] [incr top $pitch] $ticks]
        }
        my DrawNotes $surface [lindex $titles 0]
        set Ranked [expr {[Dg lastbucket] >= 0}]
        if {!$Ranked} {my DrawMessage $surface "Waiting for the first data…"}
    }

    # Returns its title.
    method DrawPane {surface units histograms top bottom ticks} {
        lassign $Area left - right
        lassign [list [expr {$right - $left}] [expr {$bottom - $top}]] width height
        set metrics [lsort -unique [lmap histogram $histograms {Dg metricname [lindex $histogram 0]}]]
        set title "[join $metrics {, }] ([string map {/sec /s} $units])"
        if {[llength $histograms] >= [my cget -most] && [dict size $Slots] < [llength [my histograms]]} {
            append title ": only the highest [quantity [my cget -most]]"
        }
        set title [fit small $title [expr {$Width / 2}]]
        $surface text [px 12] [expr {$top - [px 14]}] $title [color muted] w small

        set histograms [Dg without $histograms $Hidden]
        set range [Dg range $histograms {*}[my Buckets]]
        lassign [Axis $range [expr {max(1, min(3, $height / [px 20]), $height / [px 36])}] $units] low high step
        # The margins keep a curve at either end of the axis whole.
        set margin [expr {($high - $low) * 2 / max($height - 4.0, 1)}]
        set scale [list [expr {$low - $margin}] [expr {$high + $margin}]]
        set grid [lmap x $ticks {list [incr x -$left] 0 [incr x] $height [color grid]}]
        for {set value $low} {$value <= $high + $step / 8} {set value [expr {$value + $step}]} {
            set y [expr {round(($high + $margin - $value) / ($high - $low + 2 * $margin) * $height)}]
            lappend grid [list 0 $y $width [expr {$y + 1}] [color [expr {$value == $low ? "border" : "grid"}]]]
            $surface text [expr {$left - [px 7]}] [expr {$top + $y}] [Magnitude $value $units] [color muted] e small
        }
        set count [llength $histograms]
        set thickness [expr {$::pleat::scale * ($count > 32 ? 1 : 1.6)}]
        $surface curves $left $top [list $From $To $width $height] [color panel] $grid [lmap histogram $histograms {
            list $histogram $scale [my Color $histogram] $thickness [expr {$count > 2 ? 0 : 0.12 / $count}]
        }]
        lappend Panes [list $top $bottom $scale $histograms]
        return $title
    }

    # Returns its height. Of a crowd, it names the highest.
    method DrawLegend {surface all} {
        if {[llength $all] > 20} {set all [Dg sort $all average decreasing]}
        set which [expr {[isGrowing] ? "current" : "average"}]
        set pitch [px 20]
        set room [expr {$Width - [px 24]}]
        set labels [lmap histogram [lrange $all 0 39] {my Label $histogram}]
        set values [lmap histogram [lrange $all 0 39] {
            set value [quantity {*}[statistic $histogram $which]]
            expr {$which eq "average" && $value ne "–" ? "mean $value" : $value}
        }]
        # Values change, so they get room for a usual one at least; the layout then holds still.
        set widest [tcl::mathfunc::max {*}[lmap label $labels value $values {
            expr {[TextWidth normal [string range $label 0 199]] + max([TextWidth small $value], [px 92]) + [px 38]}
        }]]
        set narrowest [expr {min($widest, max([px 400], $room / [llength $all]))}]
        set columns [expr {max(1, min([llength $all], $room / $narrowest))}]
        set rows [expr {min(([llength $all] + $columns - 1) / $columns, max(1, min($Height / 4 / $pitch, 5)))}]
        set places [expr {min($rows * $columns, [llength $labels])}]
        set cell [expr {min($room / $columns, $widest + [px 60])}]
        for {set place 0} {$place < $places} {incr place} {
            set x [expr {[px 12] + $place % $columns * $cell}]
            set y [expr {$Height - [px 6] - ($rows - $place / $columns) * $pitch}]
            set middle [expr {$y + $pitch / 2}]
            if {$place == $places - 1 && [llength $all] > $places} {
                set more [quantity [expr {[llength $all] - $place}]]
                $surface text $x $middle "and $more more: point at a curve" [color muted]
                break
            }
            set histogram [lindex $all $place]
            set hidden [expr {$histogram in $Hidden}]
            set value [lindex $values $place]
            set label [FitName normal [lindex $labels $place] [expr {$cell - [px 38] - [TextWidth small $value]}]]
            $surface box $x [expr {$middle - [px 2]}] [expr {$x + [px 14]}] [expr {$middle + [px 2]}] \
                [expr {$hidden ? [color border] : [my Color $histogram]}]
            $surface text [expr {$x + [px 20]}] $middle $label [color [expr {$hidden ? "muted" : "text"}]]
            $surface text [expr {$x + [px 28] + [TextWidth normal $label]}] $middle $value [color muted] w small
            lappend Keys [list $x $y [expr {$x + $cell}] [expr {$y + $pitch}] $histogram]
        }
        expr {$rows * $pitch + [px 6]}
    }

    method KeyAt {x y} {
        foreach key $Keys {
            lassign $key left top right bottom histogram
            if {$x >= $left && $x < $right && $y >= $top && $y < $bottom} {return $histogram}
        }
    }

    method Press {x y} {
        next $x $y
        set histogram [my KeyAt $x $y]
        if {$histogram eq ""} return
        if {$histogram in $Hidden} {set Hidden [Dg without $Hidden [list $histogram]]} else {lappend Hidden $histogram}
        my Schedule
        my Announce <<Select>> $histogram
    }

    method Hover {x y} {
        set key [my KeyAt $x $y]
        if {$key ne ""} {return [my Tip $x $y [FullName $key] {{"Click to hide or show"}}]}
        if {![my Inside $x $y]} return
        lassign [my BucketAt $x] bucket times
        if {$bucket > [Dg lastbucket]} return
        $Canvas create line $x [lindex $Area 1] $x [lindex $Area 3] -fill [color muted] -tags hover
        set points {}
        foreach pane $Panes {
            lassign $pane top bottom scale histograms
            lassign $scale low high
            foreach histogram $histograms {
                set value [lindex [Dg values {*}$histogram $bucket $bucket] 0]
                set at [expr {$value eq "" ? 1e9 : $top + ($high - $value) / ($high - $low) * ($bottom - $top)}]
                lappend points [list $histogram $value $at [expr {abs($at - $y)}]]
            }
        }
        set most [expr {max(1, min(10, $Height / [px 20] - 3))}]
        set nearest [lsort -real -index 2 [lrange [lsort -real -index 3 $points] 0 $most-1]]
        set middle [my X [expr {($bucket + 0.5) * [Dg binwidth]}]]
        my Tip $x $y $times [lmap point $nearest {
            lassign $point histogram value at
            set dot [lmap centre [list $middle $at $middle $at] side {-3 -3 3 3} {expr {$centre + [px $side]}}]
            if {$value ne ""} {$Canvas create oval $dot -fill [my Color $histogram] -outline [color panel] -tags hover}
            set units [Dg metricunits [lindex $histogram 0]]
            set text [ExactQuantity $value $units [BucketMarks $histogram $bucket]]
            list [my Label $histogram] $text [my Color $histogram]
        }]
    }
}

# An estimate's history is drawn in steps, so that its noise does not look like phases.
proc pleat::DrawPlateaus {surface plateaus left top width height background color} {
    set highest [tcl::mathfunc::max 1e-12 {*}[concat {*}[lmap plateau $plateaus {lindex $plateau 1}]]]
    set thickness [expr {max(1, round(1.3 * $::pleat::scale))}]
    set bottom [expr {$top + $height}]
    set from $left
    foreach plateau $plateaus {
        lassign $plateau last mean
        set to [expr {$left + $width * ($last + 1) / ([Dg lastbucket] + 1)}]
        if {$mean ne "" && $to > $from} {
            set y [expr {round($bottom - $thickness - 0.9 * ($height - $thickness) * max($mean, 0) / $highest)}]
            $surface box $from $y $to $bottom [Mix $color $background 0.86]
            $surface box $from $y $to [expr {$y + $thickness}] $color
        }
        set from $to
    }
}

# Draws one histogram's whole history, without axes.
proc pleat::DrawSpark {surface histogram left top width height background color} {
    if {$width < 2 || $height < 2 || [Dg lastbucket] < 0} return
    # Once pleat has gone, the errors are not known.
    if {[Dg estimated {*}$histogram] && ![catch {Dg plateaus {*}$histogram [expr {min(int($width) / 3 + 1, 60)}]} plateaus]} {
        return [DrawPlateaus $surface $plateaus $left $top $width $height $background $color]
    }
    lassign [Axis [Dg range [list $histogram] 0 [Dg lastbucket]] 10 ""] low high
    set margin [expr {($high - $low) * 1.5 / $height}]
    $surface curves $left $top [list 0 [elapsed] $width $height] $background {} [list [list $histogram \
        [list [expr {$low - $margin}] [expr {$high + $margin}]] $color [expr {1.3 * $::pleat::scale}] 0.14]]
}

oo::class create pleat::Sparkline {
    superclass pleat::Chart
    variable Width Height

    method Specs {} {
        dict merge [next] {
            -width {120 integer} -height {24 integer} -takefocus {0 boolean} -title {""} -series {0 integer}
            -statistic {current {current recent average total}} -empty {"not measured"}
        }
    }

    # With a title, it is a tile that shows the value too.
    method Draw {surface} {
        set histogram [lindex [my histograms] 0]
        set top 0
        if {[my cget -title] ne ""} {
            set top [px 54]
            set room [expr {$Width - [px 20]}]
            $surface text [px 10] [px 15] [fit normal [my cget -title] $room] [color muted]
            if {$histogram eq ""} {
                $surface text [px 10] [px 39] [fit normal [my cget -empty] $room] [color muted]
            } else {
                set value [quantity {*}[statistic $histogram [my cget -statistic]]]
                set font [expr {[TextWidth large $value] <= $room ? "large" : "bold"}]
                $surface text [px 10] [px 39] [FitFigure $font $value $room] [color text] w $font
            }
        }
        if {$histogram eq ""} return
        DrawSpark $surface $histogram 0 $top $Width [expr {$Height - $top}] [color panel] \
            [seriesColor [my cget -series]]
    }

    method Press {x y} {my Announce <<Select>> [lindex [my histograms] 0]}
}

pleat::defineWidget plot ::pleat::Plot
pleat::defineWidget sparkline ::pleat::Sparkline
