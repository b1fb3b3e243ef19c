# What all widgets share: options, following Dg, paced redrawing, tips under the pointer, and export.
namespace eval pleat {
    variable classes {}

    # Makes `pleat::NAME path ?option value ...?` create a widget of a class derived from Chart.
    proc defineWidget {name class} {
        variable classes
        dict set classes $name $class
        interp alias {} ::pleat::$name {} ::pleat::CreateWidget $class
    }

    proc CreateWidget {class path args} {
        if {![hasDisplay]} {throw {PLEAT DISPLAY} "widgets need a display; pleat::svg draws one without"}
        theme
        canvas $path -highlightthickness 0 -borderwidth 0
        rename $path ::pleat::Canvas$path
        bindtags $path [list $path PleatChart [winfo toplevel $path] all]
        if {[bind PleatChart] eq ""} BindCharts
        try {
            $class create ::$path $path {*}$args
        } on error {message options} {
            destroy $path
            return -options $options $message
        }
        return $path
    }

    proc BindCharts {} {
        foreach {event call} {
            <Configure> {Resize %w %h} <Destroy> destroy <<ThemeChanged>> Restyle <Expose> Uncover
            <Motion> {Point %x %y} <Leave> {Point {} {}} <FocusIn> Schedule <FocusOut> Schedule
            <ButtonPress-1> {Press %x %y} <B1-Motion> {Drag %x %y} <ButtonRelease-1> {Release %x %y}
            <Double-ButtonPress-1> {DoubleClick %x %y} <ButtonPress-3> {Grab %x %y} <B3-Motion> {Pull %x %y}
            <ButtonPress-4> {Wheel -1 %x} <ButtonPress-5> {Wheel 1 %x} <MouseWheel> {Wheel [expr {%D > 0 ? -1 : 1}] %x}
            <KeyPress> {Key %K}
        } {
            bind PleatChart $event "::pleat::Tell %W $call"
        }
        bind PleatChart <ButtonPress-1> {+if {[winfo exists %W]} {focus %W}}
    }

    proc Tell {path args} {
        if {[info object isa object ::$path]} {[info object namespace ::$path]::my {*}$args}
    }
}

oo::class create pleat::Chart {
    variable Path Canvas Surface Options Width Height Shown Listeners Timer Due Pointer Behind Csv

    # Without a path, the chart has no window and can only be exported.
    constructor {path args} {
        namespace path [list {*}[namespace path] ::pleat]
        lassign [list $path ::pleat::Canvas$path "" {} "" 0 "" 0] Path Canvas Surface Listeners Timer Due Pointer Behind
        set Options [dict map {option spec} [my Specs] {lindex $spec 0}]
        if {$Path ne ""} {
            set Surface [CanvasSurface new $Path $Canvas]
            foreach event {config data fold phase end lost} {
                lappend Listeners [Dg listen $event [list [namespace which my] Hear $event]]
            }
            my Restyle
        }
        my configure -width [my cget -width] -height [my cget -height] {*}$args
    }

    destructor {
        after cancel $Timer
        foreach token $Listeners {Dg unlisten $token}
        if {$Surface ne ""} {$Surface destroy}
        if {$Path ne "" && [hasDisplay]} {
            bindtags $Path $Path
            destroy $Path
        }
    }

    # Each option's default, and a kind of `string is` or a list of choices that its value must fit.
    method Specs {} {
        return {
            -width {800 integer} -height {400 integer} -takefocus {1 boolean} -histograms {all list}
            -names {short {short full}} -search {""} -interval {100 integer} -empty {"Nothing is being measured."}
        }
    }

    method cget {option} {
        if {[dict exists $Options $option]} {return [dict get $Options $option]}
        throw [list TK LOOKUP OPTION $option] "unknown option \"$option\""
    }

    method configure {args} {
        if {$args eq ""} {return [lmap option [lsort [dict keys $Options]] {my configure $option}]}
        set specs [my Specs]
        if {[llength $args] == 1} {
            set value [my cget {*}$args]
            set name [string range [lindex $args 0] 1 end]
            return [list -$name $name [string totitle $name] [lindex [dict get $specs -$name] 0] $value]
        }
        if {[llength $args] % 2} {throw {TK VALUE_MISSING} "value for \"[lindex $args end]\" missing"}
        foreach {option value} $args {
            my cget $option
            lassign [dict get $specs $option] default kind
            if {[llength $kind] > 1} {
                Choose $option $value $kind
            } elseif {$kind ne "" && ($value ne "" || $default ne "") && ![string is $kind -strict $value]} {
                throw [list PLEAT VALUE $option] "bad $option \"$value\": must be of type $kind"
            }
        }
        if {[dict exists $args -histograms]} {my Resolve [dict get $args -histograms]}
        if {[dict exists $args -histograms] || [dict exists $args -search]} {unset -nocomplain Shown}
        set Options [dict merge $Options $args]
        if {$Path eq "" || ![winfo ismapped $Path]} {
            lassign [list [px [my cget -width]] [px [my cget -height]]] Width Height
        }
        if {$Path eq ""} return
        if {[dict exists $args -width] || [dict exists $args -height] || [dict exists $args -takefocus]} {
            $Canvas configure -width [px [my cget -width]] -height [px [my cget -height]] \
                -takefocus [my cget -takefocus]
        }
        my Schedule
    }

    method Resolve {wanted} {
        if {$wanted eq "all"} {return [Dg histograms]}
        set found {}
        foreach pair $wanted {
            if {![string is integer -strict [lindex $pair 0]]} {
                lappend found {*}[Dg without [Dg histograms {*}$pair] $found]
            } elseif {[Dg valid {*}$pair]} {
                lappend found [list {*}$pair]
            }
        }
        return $found
    }

    # The {mid rid} pairs that -histograms and -search stand for now.
    method histograms {} {
        if {[info exists Shown]} {return $Shown}
        set Shown [my Resolve [my cget -histograms]]
        if {[my cget -search] ne ""} {set Shown [Dg filter $Shown [my cget -search]]}
        return $Shown
    }

    method canvas {args} {$Canvas {*}$args}

    method redraw {} {
        after cancel $Timer
        set Timer ""
        $Surface clear
        my Draw $Surface
        my ShowPointer
    }

    method svg {} {
        set surface [SvgSurface new $Width $Height]
        try {
            my Draw $surface
            $surface document
        } finally {
            $surface destroy
        }
    }

    method csv {} {
        set Csv ""
        my Csv [list append [my varname Csv]]
        return $Csv[unset Csv]
    }

    method save {format path} {
        Choose format $format {svg csv}
        WithFile $path channel {
            if {$format eq "svg"} {puts -nonewline $channel [my svg]} else {my Csv [list puts -nonewline $channel]}
        }
    }

    # A row for each bucket, a column for each histogram. It goes to the sink in parts, as it may be gigabytes.
    method Csv {sink} {
        {*}$sink [CsvLine [list start_seconds {*}[lmap histogram [my histograms] {
            set notes [list [Dg metricunits [lindex $histogram 0]] {*}[marks $histogram]]
            string cat [FullName $histogram] " ([join $notes {, }])"
        }]]]
        set step [expr {2000000 / ([llength [my histograms]] + 1) + 1}]
        for {set first 0} {$first <= [Dg lastbucket]} {incr first $step} {
            {*}$sink [Dg csv [my histograms] $first [expr {min($first + $step - 1, [Dg lastbucket])}]]
        }
    }

    method Hear {event args} {
        if {$event eq "config"} {unset -nocomplain Shown}
        if {$event ni {data config}} {
            my Schedule
        } elseif {$Timer eq ""} {
            set Timer [after [expr {max(0, $Due - [clock milliseconds])}] [namespace code {my RefreshWhenIdle}]]
        }
    }

    method Schedule {} {
        after cancel $Timer
        set Timer [after idle [namespace code {my Repaint}]]
    }

    method Repaint {} {
        set Timer ""
        if {[my IsSeen]} {my redraw}
    }

    # A hidden widget draws nothing until it is uncovered.
    method IsSeen {} {expr {![set Behind [expr {![winfo viewable $Path]}]]}}

    method Uncover {} {if {$Behind} {my Hear uncovered}}

    method RefreshWhenIdle {} {set Timer [after idle [namespace code {my Refresh}]]}

    # New data waits for -interval, and longer if drawing is slow, so that the window always answers the user.
    method Refresh {} {
        set Timer ""
        if {![my IsSeen]} return
        set start [clock milliseconds]
        my Update
        set cost [expr {[clock milliseconds] - $start}]
        if {[Dg lastbucket] >= 0} {set Due [expr {$start + max([my cget -interval] * 9 / 10, min(10 * $cost, 3000))}]}
    }

    method Update {} {my redraw}

    method Resize {width height} {
        lassign [list $width $height] Width Height
        my Schedule
    }

    method Restyle {} {
        $Canvas configure -background [color panel]
        my Schedule
    }

    method Announce {event {data ""}} {if {$Path ne ""} {event generate $Path $event -data $data}}

    method DrawEmpty {surface} {
        set search [my cget -search]
        my DrawMessage $surface [expr {$search eq "" ? [my cget -empty] : "No name contains “$search”."}]
    }

    method DrawMessage {surface text} {
        set lines [split $text \n]
        set y [expr {$Height / 2 - [px 10] * ([llength $lines] - 1)}]
        foreach line $lines {
            $surface text [expr {$Width / 2}] $y [fit normal $line $Width] [color muted] center
            incr y [px 20]
        }
    }

    method Point {x y} {
        set Pointer [expr {$x eq "" ? "" : [list $x $y]}]
        my ShowPointer
    }

    method ShowPointer {} {
        $Canvas delete hover
        if {$Pointer ne ""} {my Hover {*}$Pointer}
    }

    # Shows lines of {label value color} beside the pointer.
    method Tip {x y title {lines {}}} {
        set pad [px 8]
        set room [expr {min($Width - 4 * $pad, [px 560])}]
        set item [$Canvas create text $pad $pad -text [string range $title 0 599] -width $room -anchor nw \
            -font pleat-normal -fill [color text] -tags {hover tip}]
        lassign [$Canvas bbox $item] - - right bottom
        set values [tcl::mathfunc::max 0 {*}[lmap line $lines {TextWidth bold [lindex $line 1]}]]
        set labels [tcl::mathfunc::max 0 {*}[lmap line $lines {TextWidth normal [string range [lindex $line 0] 0 199]}]]
        set labels [expr {min($labels, $room - $values - 4 * $pad)}]
        if {$lines ne ""} {set right [expr {max($right, 5 * $pad + $labels + $values)}]}
        foreach line $lines {
            lassign $line label value color
            set middle [expr {$bottom + [px 12]}]
            incr bottom [px 20]
            $Canvas create rectangle $pad [expr {$middle - [px 2]}] [expr {$pad + [px 10]}] [expr {$middle + [px 2]}] \
                -fill $color -width 0 -tags {hover tip}
            $Canvas create text [expr {$color eq "" ? $pad : 3 * $pad}] $middle -text [fit normal $label $labels] \
                -anchor w -font pleat-normal -fill [color muted] -tags {hover tip}
            $Canvas create text $right $middle -text $value -anchor e -font pleat-bold -fill [color text] \
                -tags {hover tip}
        }
        lassign [list [incr right $pad] [incr bottom $pad]] width height
        $Canvas lower [$Canvas create rectangle 0 0 $width $height -fill [color control] \
            -outline [Mix [color border] [color muted] 0.4] -tags {hover tip}] $item
        set gap [px 16]
        $Canvas move tip [expr {max(0, $x + $gap + $width < $Width ? $x + $gap : $x - $gap - $width)}] \
            [expr {max(0, $y + $gap + $height < $Height ? $y + $gap : $y - $gap / 2 - $height)}]
    }

    method Hover {x y} {}
    method Press {x y} {}
    method Drag {x y} {}
    method Release {x y} {}
    method DoubleClick {x y} {my Press $x $y}
    method Grab {x y} {}
    method Pull {x y} {}
    method Wheel {steps x} {}
    method Key {name} {}
}
