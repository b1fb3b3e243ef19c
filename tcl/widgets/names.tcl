# What to call a histogram, and the figures that sum it up. A histogram is a pair {mid rid}.
namespace eval pleat {
    variable kinds {}

    proc resourceLabel {rid {names short}} {Dg [expr {$names eq "full" ? "resourcename" : "label"}] $rid}

    proc histogramLabel {histogram {names short}} {
        lassign $histogram mid rid
        return "[Dg metricname $mid] · [resourceLabel $rid $names]"
    }

    proc FullName {histogram} {
        lassign $histogram mid rid
        return [Dg metricname $mid]@[Dg resourcename $rid]
    }

    proc marks {histogram} {
        lmap mark {estimated partial} {if {[Dg $mark {*}$histogram]} {set mark} else continue}
    }

    # Those marks and the error, if there is one, as `quantity` takes them.
    proc marksWithError {histogram error} {
        if {$error eq "" || $error == 0} {return [marks $histogram]}
        list {*}[marks $histogram] ±$error
    }

    proc sumOf {histograms} {
        tcl::mathop::+ 0 {*}[lsearch -all -inline -not -exact [Dg statistics $histograms total] ""]
    }

    # {percent % marks} of the histogram's total, as a part of `whole`.
    proc share {histogram whole} {
        if {$whole <= 0} {return {"" %}}
        set error [lindex [Dg errors [list $histogram] total] 0]
        if {$error ne ""} {set error [expr {100.0 * $error / $whole}]}
        list [expr {100.0 * [Dg sum {*}$histogram] / $whole}] % [marksWithError $histogram $error]
    }

    # For the value of one bucket. Once pleat has gone, it has no error.
    proc BucketMarks {histogram bucket} {
        set seconds [Dg measured {*}$histogram $bucket $bucket]
        set error [try {Dg error {*}$histogram $bucket $bucket} trap {DG REFUSED} {} {expr 0}]
        marksWithError $histogram [expr {$seconds > 0 ? $error / $seconds : 0}]
    }

    # A dict of the histograms of each mid that has any.
    proc byMetric {histograms} {
        set groups {}
        for {set mid 0} {$mid < [Dg nummetrics]} {incr mid} {
            set group [lsearch -all -inline -exact -integer -index 0 $histograms $mid]
            if {[llength $group]} {dict set groups $mid $group}
        }
        return $groups
    }

    # At most `count` of them, the highest first.
    proc highest {histograms which count} {lrange [Dg sort $histograms $which decreasing] 0 $count-1}

    proc MetricKind {mid} {
        variable kinds
        if {![dict exists $kinds [Dg metricname $mid]]} {
            foreach metric [Dg metrics] {dict set kinds [dict get $metric name] [dict get $metric kind]}
        }
        dict get $kinds [Dg metricname $mid]
    }

    proc StatisticUnits {mid which} {
        set units [Dg metricunits $mid]
        if {$which ne "total" || [MetricKind $mid] ne "rate" || [regsub {/sec$} $units {} units]} {return $units}
        return seconds
    }

    # {value units marks} of one of the figures of `Dg statistics`.
    proc statistic {histogram which} {
        list [lindex [Dg statistics [list $histogram] $which] 0] [StatisticUnits [lindex $histogram 0] $which] \
            [marksWithError $histogram [lindex [Dg errors [list $histogram] $which] 0]]
    }

    # Whether more buckets are to come: the run is live, and the phase shown is not over.
    proc isGrowing {} {expr {[Dg state] eq "live" && [dict get [lindex [Dg phases] [Dg phase]] end] eq ""}}

    # Such as "0.35 s to 1.65 s" if only that stretch of a recording is shown; else nothing.
    proc stretchText {} {
        variable stretch
        if {![info exists stretch]} {set stretch [try {Dg facts Run} trap {DG REFUSED} {} list]}
        if {[dict exists $stretch from]} {format "%g s to %g s" [dict get $stretch from] [dict get $stretch to]}
    }

    # The seconds that the buckets reach to.
    proc elapsed {} {expr {([Dg lastbucket] + 1) * [Dg binwidth]}}

    proc Choose {what value choices} {
        if {$value in $choices} {return $value}
        throw [list PLEAT VALUE $what] "bad $what \"$value\": must be one of [join $choices {, }]"
    }
}
