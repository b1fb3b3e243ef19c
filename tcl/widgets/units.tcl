# Numbers as people read them, and round steps for axes.
namespace eval pleat {
    # An integer with its thousands apart, or a real to this many significant digits.
    proc Digits {value significant} {
        if {![string is entier -strict $value]} {
            if {$value != 0 && abs($value) < 1e-5} {return [format %.*g $significant $value]}
            set places [expr {$value == 0 ? 0 : max(0, $significant - 1 - int(floor(log10(abs($value)))))}]
            set value [format %.*f $places $value]
            if {$places > 0} {set value [string trimright [string trimright $value 0] .]}
        }
        while {[regsub {^(-?\d+)(\d{3})} $value {\1,\2} value]} {}
        return $value
    }

    proc Prefixed {value base prefixes} {
        foreach prefix $prefixes {
            if {abs($value) < 999.5 || $prefix eq [lindex $prefixes end]} break
            set value [expr {$value / double($base)}]
        }
        return [Digits [expr {double($value)}] 3]$prefix
    }

    proc duration {seconds} {
        if {$seconds == 0} {return "0 s"}
        if {abs($seconds) < 99.95} {return [Prefixed [expr {$seconds * 1e9}] 1000 {" ns" " µs" " ms" " s"}]}
        set whole [expr {round($seconds)}]
        foreach {size large part small} {86400 d 3600 h 3600 h 60 min 60 min 1 s} {
            if {abs($whole) >= $size} {return "[expr {$whole / $size}] $large [expr {$whole % $size / $part}] $small"}
        }
    }

    # The number alone, with a prefix such as k or MiB. Integers are counts, and stay exact.
    proc Magnitude {value units} {
        switch -glob -- $units {
            seconds {duration $value}
            % {return [format [expr {[string is entier -strict $value] ? "%d%%" : "%.1f%%"}] $value]}
            bytes {Prefixed $value 1024 {" B" " KiB" " MiB" " GiB" " TiB" " PiB"}}
            bytes/sec {return [Magnitude $value bytes]/s}
            default {
                if {[string is entier -strict $value]} {return [Digits $value 3]}
                Prefixed $value 1000 {"" " k" " M" " G" " T" " P"}
            }
        }
    }

    # The error among a figure's marks, where it stands as "±0.03", or 0.
    proc ErrorIn {marks} {
        set error [string range [lsearch -inline -glob $marks ±*] 1 end]
        expr {$error eq "" ? 0 : $error}
    }

    # Such as "240 ± 40 ms": both end at the error's first digit, or at its second after a 1.
    proc Uncertain {value error units} {
        lassign [switch -glob -- $units {
            seconds {list 1e-9 1000 {" ns" " µs" " ms" " s"}}
            % {list 1.0 1 %}
            bytes* {list 1.0 1024 {" B" " KiB" " MiB" " GiB" " TiB" " PiB"}}
            default {list 1.0 1000 {"" " k" " M" " G" " T" " P"}}
        }] unit base prefixes
        set size [expr {max(abs($value), $error)}]
        foreach prefix $prefixes {
            if {$size / $unit < 999.5 || $prefix eq [lindex $prefixes end]} break
            set unit [expr {$unit * $base}]
        }
        set finest [expr {max(-3, min(0, floor(log10($size / $unit)) - 2))}]
        set place [expr {int(max($finest, floor(log10($error / $unit / 1.95))))}]
        set step [expr {10.0 ** $place}]
        set figures [lmap figure [list $value [expr {max($error, $step * $unit)}]] {
            set text [format %.*f [expr {max(0, -$place)}] [expr {round($figure / $unit / $step) * $step}]]
            if {$place < 0} {set text} else {Digits $text 3}
        }]
        return [join $figures " ± "]$prefix[expr {$units eq "bytes/sec" ? "/s" : ""}]
    }

    # Short of room, a figure loses its spaces and then its error, before any of its digits.
    proc FitFigure {font text room} {
        set plain [regsub { ± [\d.,]+} $text {}]
        set tight [expr {$plain eq $text ? $text : [string map {"≈ " "" " ± " ±} $text]}]
        foreach form [list $text $tight $plain [string map {"≈ " ≈} $plain]] {
            if {[TextWidth $font $form] <= $room} {return $form}
        }
        fit $font $form $room
    }

    proc Marked {text marks} {
        return [expr {"estimated" in $marks ? "≈ " : ""}]$text[expr {"partial" in $marks ? " (partial)" : ""}]
    }

    # A value with its units and marks, such as "≈ 1.5 MiB/s". An empty value was not measured.
    proc quantity {value {units ""} {marks {}}} {
        if {$value eq ""} {return –}
        set text [Magnitude $value $units]
        if {[ErrorIn $marks] > 0} {
            set text [Uncertain $value [ErrorIn $marks] $units]
        } elseif {$units in {CPUs threads} && $value > 0 && $value < 0.0005} {
            set text <0.001
        } elseif {$units in {CPUs threads} && $value < 10} {
            set text [format %.*f [expr {$value == round($value) ? 0 : $value < 0.1 ? 3 : 2}] $value]
        }
        if {$text eq "1" && $units in {CPUs threads calls}} {set units [string range $units 0 end-1]}
        if {$units ni {"" seconds % bytes bytes/sec}} {append text " " [string map {/sec /s} $units]}
        Marked $text $marks
    }

    proc ExactQuantity {value units marks} {
        if {$value eq ""} {return "not measured"}
        if {[ErrorIn $marks] > 0} {return [quantity $value $units $marks]}
        Marked "[Digits $value 6] [string map {/sec /s} $units]" $marks
    }

    # The smallest of 1, 2, 5, 10, ... that is at least `rough`; for bytes, the smallest power of two.
    proc RoundStep {rough {units ""}} {
        if {[string match bytes* $units] && $rough > 1} {return [expr {2.0 ** ceil(log($rough) / log(2) - 1e-9)}]}
        set decade [expr {10.0 ** floor(log10($rough))}]
        foreach factor {1 2 5 10} {
            if {$factor * $decade >= $rough * (1 - 1e-9)} {return [expr {$factor * $decade}]}
        }
    }

    proc TimeStep {rough} {
        if {$rough <= 10} {return [RoundStep $rough]}
        foreach step {15 30 60 120 300 600 900 1800 3600 7200 10800 21600 43200} {
            if {$step >= $rough} {return $step}
        }
        expr {86400 * [RoundStep [expr {max($rough / 86400.0, 1)}]]}
    }

    # A time on an axis whose ticks are `step` apart and reach up to `latest`.
    proc ClockTime {seconds step latest} {
        set places [expr {max(0, int(ceil(-log10($step) - 1e-9)))}]
        if {$latest < 120} {return "[format %.*f $places $seconds] s"}
        lassign [split [format %.*f $places $seconds] .] whole fraction
        set text [format %d:%02d [expr {$whole / 60}] [expr {$whole % 60}]]
        if {$latest >= 2 * 86400} {
            set text "[expr {$whole / 86400}] d"
            if {$step >= 86400} {return $text}
            append text [format " %d:%02d" [expr {$whole / 3600 % 24}] [expr {$whole / 60 % 60}]]
            if {$step >= 60} {return $text}
            append text [format :%02d [expr {$whole % 60}]]
        } elseif {$latest >= 3600} {
            set text [format %d:%02d:%02d [expr {$whole / 3600}] [expr {$whole / 60 % 60}] [expr {$whole % 60}]]
        }
        return $text[expr {$places > 0 ? ".$fraction" : ""}]
    }

    # {low high step} for an axis of about this many steps that holds 0 and the range. It grows by quarter steps.
    proc Axis {range steps units} {
        lassign [expr {$range eq "" ? {0 0} : $range}] low high
        set low [expr {min($low, 0)}]
        set high [expr {$high <= $low ? $low + 1 : max($high, 0)}]
        set step [RoundStep [expr {($high - $low) / double($steps)}] $units]
        set low [expr {floor($low / $step) * $step}]
        list $low [expr {max($low + $step, ceil(4 * $high / $step - 1e-9) * $step / 4)}] $step
    }
}
