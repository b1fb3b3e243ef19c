# What charts draw on: a canvas, or SVG text. Fonts are named by role, and text is anchored w, center or e.
oo::class create pleat::CanvasSurface {
    variable Path Canvas Images Used

    constructor {path canvas} {lassign [list $path $canvas {} 0] Path Canvas Images Used}

    destructor {image delete {*}$Images}

    method clear {} {
        $Canvas delete all
        set Used 0
    }

    method box {left top right bottom color} {
        $Canvas create rectangle $left $top $right $bottom -fill $color -width 0
    }

    method line {points color {dash {}}} {$Canvas create line $points -fill $color -dash $dash}

    method text {x y text color {anchor w} {font normal}} {
        $Canvas create text $x $y -text $text -fill $color -anchor $anchor -font pleat-$font
    }

    # Photos are several times slower, but work on any screen.
    method NewImage {} {
        package require DgImage
        set usual [expr {[winfo screen $Path] eq [winfo screen .] && [winfo visualid $Path] eq [winfo visualid .]}]
        if {$usual && ![catch {image create dg} image]} {return $image}
        image create photo
    }

    # Returns the image that shows the PPM data.
    method picture {x y ppm} {
        if {$Used == [llength $Images]} {lappend Images [my NewImage]}
        set image [lindex $Images $Used]
        incr Used
        if {[image type $image] eq "dg"} {$image put $ppm} else {$image configure -format ppm -data $ppm}
        $Canvas create image $x $y -image $image -anchor nw
        return $image
    }

    # Replaces an image's columns from x on.
    method patch {image x ppm} {
        if {[image type $image] eq "dg"} {$image put $ppm $x} else {$image put $ppm -format ppm -to $x 0}
    }

    method curves {x y view background boxes curves} {my picture $x $y [Dg curves $view $background $boxes $curves]}
}

oo::class create pleat::SvgSurface {
    variable Text

    constructor {width height} {
        set Text "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\"\
            width=\"$width\" height=\"$height\" viewBox=\"0 0 $width $height\"\
            font-family=\"DejaVu Sans, Verdana, sans-serif\">\n"
        my box 0 0 $width $height [pleat::color panel]
    }

    method document {} {return "$Text</svg>\n"}

    method Tag {name attributes {end />}} {
        append Text <$name
        foreach {attribute value} $attributes {append Text " $attribute=\"[my Escape $value]\""}
        append Text $end \n
    }

    method Escape {text} {
        string map {& &amp; < &lt; > &gt; \" &quot;} [regsub -all {[\u0000-\u001f\ufffe\uffff]} $text " "]
    }

    method box {left top right bottom color} {
        my Tag rect [list x $left y $top width [expr {$right - $left}] height [expr {$bottom - $top}] fill $color]
    }

    method line {points color {dash {}}} {
        my Tag polyline [list points $points fill none stroke $color shape-rendering crispEdges \
            stroke-dasharray [expr {$dash eq "" ? "none" : $dash}]]
    }

    method text {x y text color {anchor w} {font normal}} {
        lassign [dict get $::pleat::fonts $font] size weight
        set size [pleat::px $size]
        set fixed [expr {$font eq "code" ? {font-family "DejaVu Sans Mono, monospace" xml:space preserve} : ""}]
        my Tag text [list x $x y [expr {round($y + 0.35 * $size)}] fill $color font-size $size font-weight $weight \
            text-anchor [dict get {w start center middle e end} $anchor] {*}$fixed] ">[my Escape $text]</text>"
    }

    method picture {x y ppm} {
        binary scan $ppm a24 header
        scan $header "P6 %d %d 255%n" width height start
        set rows ""
        for {incr start} {$start < [string length $ppm]} {incr start [expr {3 * $width}]} {
            append rows [binary format xa* [string range $ppm $start [expr {$start + 3 * $width - 1}]]]
        }
        set png [binary format H* 89504e470d0a1a0a]
        set shape [binary format IIc5 $width $height {8 2 0 0 0}]
        foreach {kind data} [list IHDR $shape IDAT [zlib compress $rows] IEND ""] {
            set chunk [binary format a4a* $kind $data]
            append png [binary format Ia*I [string length $data] $chunk [zlib crc32 $chunk]]
        }
        my Tag image [list x $x y $y width $width height $height image-rendering optimizeSpeed \
            xlink:href "data:image/png;base64,[binary encode base64 $png]"]
    }

    method curves {x y view background boxes curves} {
        lassign $view - - width height
        my Tag svg [list x $x y $y width $width height $height] >
        foreach box $boxes {my box {*}$box}
        foreach curve $curves {
            lassign $curve histogram scale color thickness shade
            foreach points [Dg outline {*}$histogram $view $scale] {
                if {$shade > 0} {
                    my Tag polygon [list points "$points [lindex $points end-1] $height [lindex $points 0] $height" \
                        fill $color fill-opacity $shade]
                }
                my Tag polyline [list points $points fill none stroke $color stroke-width $thickness \
                    stroke-linejoin round]
            }
        }
        append Text </svg>\n
    }
}
