# The sampled stacks, callers above callees, each as wide as its time. A node is as `Dg calls` gives it.
oo::class create pleat::Flame {
    superclass pleat::Chart
    # Trail names the frames down to the one zoomed into. Boxes has, by depth, each {left right trail node} drawn.
    variable Canvas Surface Width Height Tree Stale Problem Trail Boxes Scroll Libraries Errors Facts

    constructor {args} {
        lassign {{} 1 "" {} {} 0} Tree Stale Problem Trail Boxes Scroll Libraries Errors Facts
        next {*}$args
    }

    method Specs {} {
        dict merge [next] {
            -resource {""} -activities {{computing sync_spin} list} -interval {1000 integer}
            -empty {"No stacks have been sampled."}
        }
    }

    method configure {args} {
        if {[llength $args] % 2 == 0 && ([dict exists $args -resource] || [dict exists $args -activities])} {
            lassign {{} 1} Tree Stale
        }
        next {*}$args
    }

    method Hear {event args} {
        if {$event in {end phase uncovered}} {set Stale 1}
        next $event {*}$args
    }

    method Update {} {
        set Stale 1
        next
    }

    # Once pleat has gone, the last stacks stay.
    method Stacks {leastShare} {
        set Errors {}
        try {Dg calls [my cget -resource] [my cget -activities] $leastShare} trap {DG REFUSED} Problem {set Tree}
    }

    # The part of all time that the frame zoomed into has, or 0 if it is not known.
    method ZoomedShare {} {
        if {![llength $Trail]} {return 1}
        set node $Tree
        foreach name $Trail {set node [lsearch -inline -exact -index 1 [lindex $node 4] $name]}
        expr {[llength $node] ? [lindex $node 2] / [lindex $Tree 2] : 0}
    }

    # The name of the procedure zoomed into, or nothing.
    method selection {} {lindex $Trail end}

    method zoom {{trail {}}} {
        lassign [list $trail 1] Trail Stale
        my Schedule
        my Announce <<Select>> [my selection]
    }

    method Draw {surface} {
        # Frames too narrow to see are not even fetched.
        if {$Stale} {set Tree [my Stacks [expr {[my ZoomedShare] / 2000.0}]]}
        lassign {0 {}} Stale Boxes
        if {![llength $Tree] || [lindex $Tree 2] == 0} {
            return [my DrawMessage $surface [expr {[llength $Tree] ? [my cget -empty] : $Problem}]]
        }
        my LayOut
        my DrawRows $surface
    }

    method LayOut {} {
        set pending [list [list $Tree {} [px 8] [expr {$Width - [px 16.0]}]]]
        for {set next 0} {$next < [llength $pending]} {incr next} {
            lassign [lindex $pending $next] node trail left width
            set depth [llength $trail]
            dict lappend Boxes $depth [list [expr {round($left)}] [expr {round($left + $width)}] $trail $node]
            set callees [lindex $node 4]
            set chosen -1
            if {$depth < [llength $Trail]} {set chosen [lsearch -exact -index 1 $callees [lindex $Trail $depth]]}
            if {$chosen >= 0} {set callees [lrange $callees $chosen $chosen]}
            foreach callee $callees {
                set share [expr {$chosen >= 0 ? $width : $width * [lindex $callee 2] / [lindex $node 2]}]
                if {$share >= 2} {lappend pending [list $callee [list {*}$trail [lindex $callee 1]] $left $share]}
                set left [expr {$left + $share}]
            }
        }
    }

    method DrawRows {surface} {
        set pitch [px 21]
        set rows [expr {($Height - [px 8]) / $pitch}]
        set Scroll [expr {max(0, min($Scroll, [dict size $Boxes] - $rows + 1))}]
        for {set row 0} {$row < $rows && [dict exists $Boxes [expr {$row + $Scroll}]]} {incr row} {
            set top [expr {[px 8] + $row * $pitch}]
            if {$row == $rows - 1} {
                set note [expr {$surface eq $Surface ? "Scroll for deeper frames" : "Deeper frames are left out"}]
                $surface text [px 12] [expr {$top + $pitch / 2}] $note [color muted] w small
                break
            }
            foreach box [dict get $Boxes [expr {$row + $Scroll}]] {
                my DrawFrame $surface {*}$box $top [expr {$top + $pitch}]
            }
        }
    }

    # The executable has the first colour, the root has the last, and libraries take those between in turn.
    method Color {node} {
        set path [lindex $node 0]
        set colors [color frames]
        if {[llength $path] < 2} {return [lindex $colors [expr {$path eq "" ? "end" : 0}]]}
        set library [my Library $node]
        if {$library ni $Libraries} {lappend Libraries $library}
        lindex $colors [expr {1 + [lsearch -exact $Libraries $library] % ([llength $colors] - 2)}]
    }

    # Scripts and classes are far more than colours. Those of one language and one owner count as one library.
    method Library {node} {expr {[my Form $node] in {python java jit} ? [my Facts $node] : [lindex $node 0 0]}}

    # As `Dg facts` gives them. One procedure of each library or class answers for the rest.
    method Facts {node} {
        lassign $node path name
        if {[llength $path] < 2} return
        if {![dict exists $Facts [lindex $path 0]]} {
            dict set Facts [lindex $path 0] [try {Dg facts $name} trap {DG REFUSED} {} list]
        }
        dict get $Facts [lindex $path 0]
    }

    method Form {node} {dict get [dict merge {form ""} [my Facts $node]] form}

    # A Java method has its class, and its package too if there is room.
    method Label {node room} {
        set path [lindex $node 0]
        if {$path eq ""} {return [fit small "all · [quantity [lindex $node 2] seconds estimated]" $room]}
        set longer {}
        if {[my Form $node] eq "java"} {
            lappend longer [join $path .] [lindex [split [lindex $path 0] .] end].[lindex $path end]
        }
        if {[lindex $node 5]} {set longer [list "[lindex [list {*}$longer [lindex $path end]] 0] (inlined)" {*}$longer]}
        foreach label $longer {
            if {[fit small $label $room] eq $label} {return $label}
        }
        FitName small [lindex $path end] $room
    }

    method DrawFrame {surface left right trail node top bottom} {
        set path [lindex $node 0]
        set fill [my Color $node]
        set ink [color text]
        set search [string tolower [my cget -search]]
        set name [expr {$search ne "" && [my Form $node] eq "java" ? [join $path .] : [lindex $path end]}]
        if {$search ne "" && [string first $search [string tolower $name]] >= 0} {
            lassign [list [color accent] [color onAccent]] fill ink
        } elseif {$search ne "" || [llength $trail] < [llength $Trail]} {
            set fill [Mix $fill [color panel] 0.55]
        }
        # An inlined frame is paler, and joined to the one that holds its code.
        if {[lindex $node 5] && $ink eq [color text]} {set fill [Mix $fill [color panel] 0.35]}
        $surface box $left [expr {$top - [lindex $node 5]}] [expr {$right - 1}] [expr {$bottom - 1}] $fill
        set room [expr {$right - $left - [px 9]}]
        if {$room < [px 16]} return
        $surface text [expr {$left + [px 4]}] [expr {($top + $bottom) / 2}] [my Label $node $room] $ink w small
    }

    method BoxAt {x y} {
        set depth [expr {($y - [px 8]) / [px 21] + $Scroll}]
        if {![dict exists $Boxes $depth]} return
        foreach box [dict get $Boxes $depth] {
            if {$x >= [lindex $box 0] && $x < [lindex $box 1]} {return $box}
        }
    }

    method Hover {x y} {
        lassign [my BoxAt $x $y] left right trail node
        if {$left eq ""} return
        lassign $node path - total own
        set top [expr {$y - ($y - [px 8]) % [px 21]}]
        $Canvas create rectangle $left $top [expr {$right - 2}] [expr {$top + [px 21] - 2}] -outline [color text] \
            -tags hover
        if {$path eq ""} {set path all}
        set error [my Error $trail $total]
        set lines [lmap label {"with callees" "own code"} seconds [list $total $own] margin [list $error 0] {
            set percent [expr {100 / [lindex $Tree 2]}]
            set share [quantity [expr {$seconds * $percent}] % ±[expr {$margin * $percent}]]
            list $label "[quantity $seconds seconds [list estimated ±$margin]]   $share"
        }]
        my Tip $x $y [join [lreverse $path] " · "][expr {[lindex $node 5] ? " (inlined)" : ""}] $lines
    }

    # Of a frame's total time; 0 if that is not known.
    method Error {trail total} {
        if {![dict exists $Errors $trail]} {
            set question [list $trail [my cget -resource] [my cget -activities] [expr {$total / [lindex $Tree 2] / 2}]]
            set error [try {Dg stackerror {*}$question} trap {DG REFUSED} {} list]
            dict set Errors $trail [expr {$error eq "" ? 0 : $error}]
        }
        dict get $Errors $trail
    }

    method Press {x y} {
        lassign [my BoxAt $x $y] left - trail
        if {$left ne ""} {my zoom $trail}
    }

    method Grab {x y} {
        lassign [my BoxAt $x $y] left - trail
        if {$left ne ""} {my Announce <<Activate>> [lindex $trail end]}
    }

    method Wheel {steps x} {
        incr Scroll [expr {3 * $steps}]
        my Schedule
    }

    method Key {name} {
        switch -- $name {
            Escape - Home {my zoom}
            BackSpace {my zoom [lrange $Trail 0 end-1]}
            Up {my Wheel -1 0}
            Down {my Wheel 1 0}
        }
    }

    # A row for each stack that has time of its own.
    method Csv {sink} {
        {*}$sink [CsvLine {stack estimated_seconds}]
        set pending [lmap node [lindex [my Stacks 0] 4] {list $node ""}]
        for {set next 0} {$next < [llength $pending]} {incr next} {
            lassign [lindex $pending $next] node stack
            append stack [expr {[my Form $node] eq "java" ? [join [lindex $node 0] .] : [lindex $node 0 end]}]
            if {[lindex $node 3] > 0} {{*}$sink [CsvField $stack],[lindex $node 3]\n}
            foreach callee [lindex $node 4] {lappend pending [list $callee "$stack;"]}
        }
    }
}

pleat::defineWidget flame ::pleat::Flame
