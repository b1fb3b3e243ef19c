# Resources by time, as colours. A new bucket repaints only its own columns.
oo::class create pleat::Heatmap {
    superclass pleat::TimeChart
    # Stale is the first bucket whose data is newer than the image, or empty.
    variable Canvas Surface Width Height Area From To Rows Scale Capped Image Stale

    constructor {args} {
        lassign {} Rows Image Stale
        next {*}$args
    }

    method Specs {} {dict merge [next] {-metric {""} -sort {name {name average age}}}}

    # The histograms of -metric, or else of the metric that has most, from top to bottom.
    method rows {} {
        set rows {}
        dict for {mid histograms} [byMetric [my histograms]] {
            if {[Dg metricname $mid] eq [my cget -metric]} {
                set rows $histograms
                break
            }
            if {[llength $histograms] > [llength $rows]} {set rows $histograms}
        }
        switch -- [my cget -sort] {
            name {Dg sort $rows [my cget -names] increasing}
            average {Dg sort $rows average decreasing}
            age {return $rows}
        }
    }

    method Units {} {Dg metricunits [lindex $Rows 0 0]}

    # This many rows, evenly spread, or all if there are no more.
    method Sample {count} {
        if {[llength $Rows] <= $count} {return $Rows}
        for {set pick 0} {$pick < $count} {incr pick} {
            lappend sample [lindex $Rows [expr {$pick * [llength $Rows] / $count}]]
        }
        return $sample
    }

    # A value that few cells are above, zeros apart, judged from an even sample.
    method HighValue {first last} {
        set sample {}
        foreach row [my Sample 64] {
            for {set bucket $first} {$bucket <= $last} {incr bucket [expr {($last - $first) / 64 + 1}]} {
                set value [Dg value {*}$row $bucket]
                if {$value > 0} {lappend sample $value}
            }
        }
        lindex [lsort -real $sample] [expr {[llength $sample] * 19 / 20}]
    }

    # A few spikes would leave all else one colour, so the scale stops short of them.
    method ChooseScale {} {
        set range [Dg range [my Sample 2000] {*}[my Buckets]]
        set high [my HighValue {*}[my Buckets]]
        set Capped [expr {$high ne "" && [lindex $range 1] > 3 * $high}]
        if {$Capped} {lset range 1 [expr {3 * $high}]}
        if {[llength $Rows] > 2000} {set Capped 1}
        set Scale [lrange [Axis $range 5 [my Units]] 0 1]
    }

    method Cells {args} {
        lassign $Area left top right bottom
        Dg cells [list $From $To [expr {$right - $left}] [expr {$bottom - $top}]] [color panel] $Rows $Scale \
            [heatColors] {*}$args
    }

    method Draw {surface} {
        set Area ""
        set Rows [my rows]
        if {$Rows eq ""} {return [my DrawEmpty $surface]}
        lassign [my view] From To
        set count [llength $Rows]
        set top [px 30]
        set height [expr {min($Height - $top - [px 56], $count * [px 120])}]
        set stride [expr {max(1, int(ceil($count * [px 15] / max(double($height), 1))))}]
        set labels {}
        for {set row 0} {$row < $count} {incr row $stride} {
            set histogram [lindex $Rows $row]
            dict set labels $row [Marked [resourceLabel [lindex $histogram 1] [my cget -names]] [marks $histogram]]
        }
        set widest [tcl::mathfunc::max {*}[lmap {- label} $labels {TextWidth small [string range $label 0 199]}]]
        set left [expr {min($widest, $Width / 3) + [px 20]}]
        set right [expr {$Width - [px 16]}]
        if {$height < 1 || $right - $left < 1} {return [my DrawMessage $surface "Too small to draw in."]}
        set Area [list $left $top $right [expr {$top + $height}]]
        my ChooseScale

        dict for {row label} $labels {
            $surface text [expr {$left - [px 8]}] [expr {$top + round(($row + 0.5) * $height / $count)}] \
                [fit small $label [expr {$left - [px 20]}]] [color text] e small
        }
        set title "[Dg metricname [lindex $Rows 0 0]] ([string map {/sec /s} [my Units]])"
        $surface text [px 12] [px 15] $title [color muted] w small
        set image [$surface picture $left $top [my Cells]]
        if {$surface eq $Surface} {lassign [list $image] Image Stale}
        for {set row 1} {$row < $count && $height / $count >= [px 10]} {incr row} {
            set y [expr {$top + ($row * $height + $count - 1) / $count}]
            $surface line [list $left $y $right $y] [color panel]
        }
        my DrawTimeAxis $surface
        my DrawNotes $surface $title
        my DrawKey $surface $left [expr {$top + $height + [px 40]}]
    }

    method DrawKey {surface x y} {
        lassign [lmap value $Scale {Magnitude $value [my Units]}] low high
        if {$Capped} {append high " or more"}
        $surface text $x $y $low [color muted] w small
        incr x [expr {[TextWidth small $low] + [px 8]}]
        foreach color [heatColors] {$surface box $x [expr {$y - [px 4]}] [incr x [px 3]] [expr {$y + [px 5]}] $color}
        $surface text [expr {$x + [px 8]}] $y "$high · blank: not measured" [color muted] w small
    }

    method Hear {event args} {
        if {$event ne "data"} {
            set Image ""
        } elseif {$Stale eq "" || [lindex $args 0] < $Stale} {
            set Stale [lindex $args 0]
        }
        next $event {*}$args
    }

    method Update {} {
        if {"" in [list $Image $Area $Stale] || [my view] ne [list $From $To] || [my cget -sort] eq "average"} {
            return [my redraw]
        }
        lassign $Area left - right
        set first [expr {max(0, [my X [expr {$Stale * [Dg binwidth]}]] - $left - 2)}]
        set end [expr {min([my X [elapsed]] + 1, $right) - $left}]
        if {$first < $end} {
            lassign [Dg range $Rows $Stale [lindex [my Buckets] 1]] low high
            if {$low ne "" && ($low < [lindex $Scale 0] || !$Capped && $high > [lindex $Scale 1])} {return [my redraw]}
            $Surface patch $Image $first [my Cells $first $end]
        }
        set Stale ""
        my ShowPointer
    }

    # Of the rows that share a pixel, the one that the map shows: the farthest from the usual.
    method RowAt {y bucket} {
        lassign $Area - top - bottom
        lassign [lmap edge {0 1} {expr {($y + $edge - $top) * [llength $Rows] / ($bottom - $top)}}] first end
        if {$end <= $first + 1} {return [lindex $Rows $first]}
        set sample {}
        foreach row [my Sample 15] {
            set value [lindex [Dg values {*}$row $bucket $bucket] 0]
            if {$value ne ""} {lappend sample $value}
        }
        set usual [expr {$sample eq "" ? 0 : [lindex [lsort -real $sample] [expr {[llength $sample] / 2}]]}]
        set distances [lmap row [lrange $Rows $first $end-1] {
            expr {[Dg measured {*}$row $bucket $bucket] > 0 ? abs([Dg value {*}$row $bucket] - $usual) : -1}
        }]
        lindex $Rows $first+[lindex [lsort -indices -real $distances] end]
    }

    method Hover {x y} {
        if {![my Inside $x $y]} return
        lassign [my BucketAt $x] bucket times
        if {$bucket > [Dg lastbucket]} return
        set row [my RowAt $y $bucket]
        set value [lindex [Dg values {*}$row $bucket $bucket] 0]
        my Tip $x $y [resourceLabel [lindex $row 1] [my cget -names]] \
            [list [list $times [ExactQuantity $value [my Units] [BucketMarks $row $bucket]]]]
    }

    method Press {x y} {
        next $x $y
        if {[my Inside $x $y]} {my Announce <<Select>> [my RowAt $y [lindex [my BucketAt $x] 0]]}
    }
}

pleat::defineWidget heatmap ::pleat::Heatmap
