# What the plot and the heat map share: a time axis that can be zoomed and panned. It is in seconds, not buckets, so
# nothing moves at a fold.
oo::class create pleat::TimeChart {
    superclass pleat::Chart
    # Area is {left top right bottom} of the drawn data, or empty.
    variable Canvas Area From To Anchor Grip

    constructor {args} {
        lassign {} Area Anchor Grip
        next {*}$args
    }

    method Specs {} {dict merge [next] {-from {"" double} -to {"" double} -span {"" double}}}

    method IsZoomed {} {expr {[my cget -from] ne "" && [my cget -to] ne "" && [my cget -to] > [my cget -from]}}

    # The seconds shown. A live axis grows in round steps, so that it mostly stands still.
    method view {} {
        if {[my IsZoomed]} {return [list [my cget -from] [my cget -to]]}
        set now [expr {max([elapsed], [Dg binwidth])}]
        set span [my cget -span]
        if {$span ne "" && $span > 0 && $now > $span} {return [list [expr {$now - $span}] $now]}
        if {![isGrowing]} {return [list 0 $now]}
        set step [TimeStep [expr {max($now, 5) / 6.0}]]
        list 0 [expr {ceil(max($now, 5.0) / $step) * $step}]
    }

    # Without times, shows the whole run again.
    method zoom {{from ""} {to ""}} {
        if {$from ne ""} {
            set span [expr {max($to - $from, 2 * [Dg binwidth])}]
            set from [expr {max(0, min($from, [elapsed] - $span))}]
            set to [expr {$from + $span}]
            if {$span >= [elapsed]} {lassign {} from to}
        }
        my configure -from $from -to $to
        my Announce <<ViewChanged>> [my view]
    }

    method X {seconds} {
        lassign $Area left - right
        expr {$left + round(($seconds - $From) / double($To - $From) * ($right - $left))}
    }

    method Seconds {x} {
        lassign $Area left - right
        expr {$From + ($x - $left) / double($right - $left) * ($To - $From)}
    }

    method Inside {x y} {
        lassign $Area left top right bottom
        expr {$Area ne "" && $x >= $left && $x < $right && $y >= $top && $y < $bottom}
    }

    method Buckets {} {
        lmap seconds [list $From $To] {expr {int(max(0, min($seconds / [Dg binwidth], [Dg numbins])))}}
    }

    # The bucket at x, and its times in words.
    method BucketAt {x} {
        set width [Dg binwidth]
        set bucket [expr {int(max(0, min([my Seconds [expr {$x + 0.5}]] / $width, [Dg numbins])))}]
        set precision [expr {10.0 ** -[string length [lindex [split [format %.9g $width] .] 1]]}]
        list $bucket [join [lmap edge [list $bucket [expr {$bucket + 1}]] {
            ClockTime [expr {$edge * $width}] $precision $To
        }] " – "]
    }

    # Returns the x of each tick.
    method DrawTimeAxis {surface} {
        lassign $Area left - right bottom
        set room [px [expr {$To < 2 * 86400 ? 80 : 110}]]
        set step [TimeStep [expr {($To - $From) / max(1.0, ($right - $left) / double($room))}]]
        set ticks {}
        set first [expr {entier(ceil(max($From, 0) / double($step) - 1e-9))}]
        for {set count $first} {$count * $step <= $To + $step * 1e-9} {incr count} {
            set seconds [expr {$count * $step}]
            lappend ticks [set x [my X $seconds]]
            $surface text $x [expr {$bottom + [px 12]}] [ClockTime $seconds $step $To] [color muted] \
                [expr {$x > $right - [px 10] ? "e" : "center"}] small
        }
        return $ticks
    }

    # Marks the start of each phase, and says how to undo a zoom. `title` is the text that shares their line.
    method DrawNotes {surface title} {
        lassign $Area left top right bottom
        set y [expr {$top - [px 11]}]
        set end $right
        if {[my IsZoomed]} {
            set hint "Zoomed: double-click to see all"
            $surface text $right $y $hint [color accent] e small
            incr end -[TextWidth small $hint]
        }
        if {[Dg phase] != 0} return
        foreach phase [lreverse [lrange [Dg phases] 1 end]] {
            set begin [dict get $phase begin]
            if {$begin < $From || $begin > $To} continue
            set x [my X $begin]
            set name [fit small [dict get $phase name] [expr {$end - $x - [px 8]}]]
            if {$x < [px 16] + [TextWidth small $title]} {
                set y [expr {$top + [px 8]}]
                $surface box $x $top [expr {$x + [TextWidth small $name] + [px 8]}] [expr {$y + [px 8]}] [color panel]
            }
            $surface line [list $x [expr {$y - [px 5]}] $x $bottom] [color muted] {3 3}
            $surface text [expr {$x + [px 4]}] $y $name [color text] w small
            set end [expr {min($end, $x)}]
        }
    }

    method Press {x y} {set Anchor [expr {[my Inside $x $y] ? $x : ""}]}

    method Drag {x y} {
        if {$Anchor eq "" || $Area eq ""} return
        lassign $Area left top right bottom
        my Point $x $y
        $Canvas delete tip
        $Canvas create rectangle $Anchor $top [expr {max($left, min($x, $right))}] $bottom -outline [color accent] \
            -width [px 2] -tags hover
    }

    method Release {x y} {
        if {$Anchor ne "" && $Area ne "" && abs($x - $Anchor) > [px 4]} {
            set x [expr {max([lindex $Area 0], min($x, [lindex $Area 2]))}]
            my zoom {*}[lsort -real [list [my Seconds $Anchor] [my Seconds $x]]]
        }
        set Anchor ""
    }

    method DoubleClick {x y} {if {[my Inside $x $y]} {my zoom} else {my Press $x $y}}

    method Grab {x y} {set Grip [expr {[my Inside $x $y] ? [list $x $From $To] : ""}]}

    method Pull {x y} {
        if {$Grip eq "" || $Area eq ""} return
        lassign $Grip start from to
        set shift [expr {[my Seconds $start] - [my Seconds $x]}]
        my zoom [expr {$from + $shift}] [expr {$to + $shift}]
    }

    method Wheel {steps x} {
        if {$Area eq ""} return
        lassign [my view] From To
        set pivot [expr {min([my Seconds $x], [elapsed])}]
        set factor [expr {1.4 ** $steps}]
        my zoom [expr {$pivot - ($pivot - $From) * $factor}] [expr {$pivot + (min($To, [elapsed]) - $pivot) * $factor}]
    }

    method Key {name} {
        if {$Area eq ""} return
        lassign [my view] from to
        set shift [expr {($to - $from) / ($name eq "Left" ? -5.0 : 5.0)}]
        set middle [expr {([lindex $Area 0] + [lindex $Area 2]) / 2}]
        switch -- $name {
            Left - Right {my zoom [expr {$from + $shift}] [expr {$to + $shift}]}
            plus - equal - KP_Add {my Wheel -1 $middle}
            minus - KP_Subtract {my Wheel 1 $middle}
            Escape - Home {my zoom}
        }
    }
}
