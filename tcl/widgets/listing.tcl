# A text by lines, with a share and a history beside those that have a histogram, and loops marked in the margin.

# A row's id is its line's number. A line that has a histogram gets a row also if the text does not reach it.
oo::class create pleat::ListedLines {
    superclass pleat::TableContent
    variable Lines Histograms Beyond Whole

    # `whole` is a command that gives the total which is 100%.
    constructor {columns lines histograms whole} {
        namespace path [list {*}[namespace path] ::pleat]
        lassign [list $lines $histograms $whole] Lines Histograms Whole
        set Beyond [lsort -integer [lmap line [dict keys $Histograms] {
            if {$line <= [llength $Lines]} continue
            set line
        }]]
        next $columns {}
    }

    method count {} {expr {[llength $Lines] + [llength $Beyond]}}

    method find {line} {
        if {![string is entier -strict $line]} {return -1}
        if {$line <= [llength $Lines]} {return [expr {$line - 1}]}
        set place [lsearch -exact $Beyond $line]
        expr {$place < 0 ? -1 : [llength $Lines] + $place}
    }

    method line {index} {expr {$index < [llength $Lines] ? $index + 1 : [lindex $Beyond $index-[llength $Lines]]}}

    method row {index} {
        set line [my line $index]
        set histogram [expr {[dict exists $Histograms $line] ? [dict get $Histograms $line] : ""}]
        list $line [expr {$histogram eq "" ? "" : [share $histogram [{*}$Whole]]}] $histogram $line $line \
            [list $line [lindex $Lines $index]]
    }

    method csv {sink} {
        {*}$sink [CsvLine {line percent marks text}]
        for {set index 0} {$index < [my count]} {incr index} {
            lassign [my row $index] line share - - - text
            {*}$sink [CsvLine [list $line [lindex $share 0] [lindex $share 2] [lindex $text 1]]]
        }
    }
}

oo::class create pleat::Listing {
    superclass pleat::Table
    # Sampled has the histograms that are above 0, by line, and Heats their totals as parts of the highest. Around has
    # the loops that reach into view. Shift is how many characters are scrolled out to the left.
    variable Width Height Content First Selected Sampled Heats Around Shift Centre

    constructor {args} {
        lassign {{} {} {} 0 ""} Sampled Heats Around Shift Centre
        next {*}$args
    }

    method Specs {} {
        dict merge [next] {
            -lines {"" list} -shares {"" list} -whole {"" list} -loops {"" list} -line {"" entier}
            -interval {500 integer}
        }
    }

    method configure {args} {
        if {[llength $args] % 2 == 0 && [dict exists $args -line]} {set Centre [dict get $args -line]}
        next {*}$args
    }

    method Pitch {} {px 20}
    method DrawRule {surface y} {}
    method SortBy {column} {}
    method DeepestMark {} {return 6}

    # It is read with each share, since both grow.
    method Whole {} {sumOf [my cget -whole]}

    method NewContent {} {
        set shares [my cget -shares]
        lassign {{} {} 0} Sampled Heats highest
        foreach {line histogram} $shares total [Dg statistics [dict values $shares] total] {
            if {$total eq "" || $total <= 0} continue
            dict set Sampled $line $histogram
            dict set Heats $line $total
            set highest [expr {max($highest, $total)}]
        }
        set Heats [dict map {line total} $Heats {expr {$total / $highest}}]
        set depths [tcl::mathfunc::max 0 {*}[lmap loop [my cget -loops] {expr {[lindex $loop 2] + 1}}]]
        set digits [string length [tcl::mathfunc::max 999 [llength [my cget -lines]] {*}[dict keys $Sampled]]]
        ListedLines new [list {title Share kind share width 144} {title History kind spark width 68} \
                [list title Line kind line width [expr {16 + 8 * $digits}]] \
                [list kind loops width [expr {9 * min($depths, [my DeepestMark])}]] {kind code}] \
            [my cget -lines] $Sampled [namespace code {my Whole}]
    }

    method Draw {surface} {
        my Arrange
        if {$Centre ne "" && [$Content find $Centre] >= 0} {
            set Selected [list $Centre]
            set First [expr {[$Content find $Centre] - [my Capacity] / 2}]
            # Before the window has its size, the middle is not known.
            if {[my Capacity] > 3} {set Centre ""}
        }
        set First [expr {max(0, min($First, [$Content count] - [my Capacity]))}]
        set last [$Content line [expr {min($First + [my Capacity], [$Content count] - 1)}]]
        set Around [lmap loop [my cget -loops] {
            if {[lindex $loop 0] > $last || [lindex $loop 1] < [$Content line $First]} continue
            set loop
        }]
        next $surface
    }

    method Background {id} {
        if {[list $id] eq $Selected || ![dict exists $Heats $id]} {return [next $id]}
        Mix [color panel] [seriesColor 1] [expr {0.05 + 0.25 * [dict get $Heats $id]}]
    }

    method DrawCell {surface column cell left right y background index} {
        switch -- [dict get $column kind] {
            share {if {$cell ne ""} {my DrawShare $surface $cell [$Content line $index] $left $right $y}}
            spark {
                if {$cell eq ""} return
                DrawSpark $surface $cell $left [expr {$y - [px 8]}] [expr {$right - $left}] [px 16] $background \
                    [seriesColor 0]
            }
            line {$surface text $right $y $cell [color muted] e code}
            loops {my DrawLoops $surface $cell $left $y}
            code {my DrawCode $surface {*}$cell $left $right $y}
        }
    }

    method DrawShare {surface cell line left right y} {
        set start [expr {$right - [px 40]}]
        $surface text [expr {$start - [px 6]}] $y \
            [FitFigure normal [quantity {*}$cell] [expr {$start - [px 6] - $left}]] [color text] e
        set length [expr {int(ceil([px 40] * [dict get $Heats $line]))}]
        $surface box $start [expr {$y - [px 6]}] [expr {$start + $length}] [expr {$y + [px 6]}] [seriesColor 0]
    }

    method DrawLoops {surface line left y} {
        set half [expr {[my Pitch] / 2}]
        foreach loop $Around {
            lassign $loop first last depth
            if {$line < $first || $line > $last || $depth >= [my DeepestMark]} continue
            set x [expr {$left + [px [expr {9 * $depth - 4}]]}]
            set top [expr {$line == $first ? $y - [px 6] : $y - $half}]
            set bottom [expr {$line == $last ? $y + [px 6] : $y - $half + [my Pitch]}]
            set hook [expr {$x + [px 6]}]
            $surface box $x $top [expr {$x + [px 2]}] $bottom [seriesColor 2]
            if {$line == $first} {$surface box $x $top $hook [expr {$top + [px 2]}] [seriesColor 2]}
            if {$line == $last} {$surface box $x [expr {$bottom - [px 2]}] $hook $bottom [seriesColor 2]}
        }
    }

    # Such as "loop ≈ 62 ± 4%", with a share for each of the loops that begin on the line.
    method LoopLabel {line} {
        set named [lindex [lsearch -inline -exact -index 0 $Around $line] 3]
        set parts [lmap histogram [highest [dict keys $named] total 3] {
            if {[Dg sum {*}$histogram] <= 0} continue
            set figure [quantity {*}[share $histogram [my Whole]]]
            expr {[dict size $named] > 1 ? "$figure in [FitName small [dict get $named $histogram] [px 120]]" : $figure}
        }]
        expr {$parts eq "" ? "" : "loop [join $parts {, }]"}
    }

    method DrawCode {surface line text left right y} {
        set label [fit small [my LoopLabel $line] [expr {($right - $left) / 2}]]
        set room [expr {$right - $left - ($label eq "" ? 0 : [TextWidth small $label] + [px 16])}]
        # Tcl 8.6 counts a character past U+FFFF as two.
        set shown [fit code [regsub {^[\udc00-\udfff]} [string range $text $Shift end] { }] $room]
        set search [string tolower [my cget -search]]
        set found [expr {$search eq "" ? -1 : [string first $search [string tolower $shown]]}]
        if {$found >= 0} {
            set from [expr {$left + [TextWidth code [string range $shown 0 $found-1]]}]
            $surface box $from [expr {$y - [px 9]}] [expr {$from + [TextWidth code $search]}] [expr {$y + [px 9]}] \
                [Mix [color panel] [color accent] 0.35]
        }
        $surface text $left $y $shown [color text] w code
        if {$label eq ""} return
        $surface text [expr {$left + [TextWidth code $shown] + [px 16]}] $y $label [color good] w small
    }

    # Shows where in the text the time is.
    method DrawThumb {surface} {
        next $surface
        set marks {}
        dict for {line heat} $Heats {
            set y [expr {[my Pitch] + ($Height - [my Pitch] - [px 3]) * [$Content find $line] / [$Content count]}]
            if {![dict exists $marks $y] || $heat > [dict get $marks $y]} {dict set marks $y $heat}
        }
        foreach {y heat} [lsort -stride 2 -index 1 -real $marks] {
            $surface box [expr {$Width - [px [expr {4 + 8 * $heat}]]}] $y $Width [expr {$y + [px 3]}] [seriesColor 1]
        }
    }

    method svg {} {nextto ::pleat::Chart}

    method Hover {x y} {}

    method GoTo {line} {
        my configure -line $line
        set Selected [list $line]
        my Announce <<Select>> $line
    }

    # Goes to the next line in order of share, or with -1 to the one before.
    method hotter {step} {
        set ranked [dict keys [lsort -stride 2 -index 1 -real -decreasing $Heats]]
        if {$ranked eq ""} return
        set place [lsearch -exact $ranked [lindex $Selected 0]]
        my GoTo [lindex $ranked [expr {$place < 0 ? 0 : ($place + $step) % [llength $ranked]}]]
    }

    # Goes to the next line that holds the text of -search.
    method findNext {} {
        set pattern *[regsub -all {[][*?\\]} [my cget -search] {\\&}]*
        foreach start [list [lindex [list {*}$Selected 0] 0] 0] {
            set index [lsearch -nocase -start $start [my cget -lines] $pattern]
            if {$index >= 0} {return [my GoTo [expr {$index + 1}]]}
        }
    }

    method Key {name} {
        switch -- $name {
            n {my hotter 1}
            p {my hotter -1}
            Left - Right {
                set Shift [expr {max(0, min($Shift + ($name eq "Left" ? -16 : 16), 1000))}]
                my Schedule
            }
            default {next $name}
        }
    }
}

pleat::defineWidget listing ::pleat::Listing
