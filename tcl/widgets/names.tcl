# What to call a histogram, and the figures that sum it up. A histogram is a pair {mid rid}.
namespace eval pleat {
    variable shortNames {}
    variable ranks {}
    variable kinds {}

    proc Rank {process} {
        variable ranks
        if {![dict exists $ranks $process]} {
            dict set ranks $process ""
            try {
                foreach node [Dg children Process] {
                    dict set ranks [lindex [dict get $node path] 0] [dict get $node rank]
                }
            } trap {DG REFUSED} {} {
                # Once pleat has gone, names do without ranks.
            }
        }
        dict get $ranks $process
    }

    # A resource's name in a few words, such as "malloc · libc.so.6".
    proc shortName {resource} {
        set focus [Dg focus $resource]
        set words [concat [dict get $focus Opcode] [lreverse [dict get $focus Procedure]]]
        if {[lassign [dict get $focus Process] process] ne ""} {lappend words [lindex [dict get $focus Process] 1]}
        if {$process ne "" && [Rank $process] ne ""} {lappend words "rank [Rank $process]"}
        if {$process ne ""} {lappend words $process}
        lappend words {*}[dict get $focus Machine]
        if {$words eq ""} {return "whole program"}
        join $words " · "
    }

    proc resourceLabel {rid {names short}} {
        variable shortNames
        if {$names eq "full"} {return [Dg resourcename $rid]}
        if {![dict exists $shortNames $rid]} {dict set shortNames $rid [shortName [Dg resourcename $rid]]}
        dict get $shortNames $rid
    }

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

    proc IsLevel {mid} {
        variable kinds
        if {$kinds eq ""} {
            foreach metric [Dg metrics] {dict set kinds [dict get $metric name] [dict get $metric kind]}
        }
        expr {[dict get $kinds [Dg metricname $mid]] eq "level"}
    }

    # {value units marks} of current, recent (the last two seconds), average or total. The value is empty if nothing
    # was measured. Levels do not add up, so their total is their average.
    proc statistic {histogram which} {
        lassign $histogram mid rid
        set units [Dg metricunits $mid]
        set last [Dg lastbucket $mid $rid]
        set recent [expr {max(0, [Dg lastbucket] - max(1, int(2 / [Dg binwidth]) - 1))}]
        if {$which eq "total" && [IsLevel $mid]} {set which average}
        switch -- $which {
            current {set value [expr {$last < $recent ? "" : [Dg value $mid $rid $last]}]}
            recent {set value [expr {$last < $recent ? "" : [Dg aggregate $mid $rid $recent $last]}]}
            average {set value [Dg aggregate $mid $rid]}
            total {
                set value [Dg sum $mid $rid]
                if {![regsub {/sec$} $units {} units]} {set units seconds}
            }
            default {Choose statistic $which {current recent average total}}
        }
        list [expr {$last < 0 ? "" : $value}] $units [marks $histogram]
    }

    # The seconds that the buckets reach to.
    proc elapsed {} {expr {([Dg lastbucket] + 1) * [Dg binwidth]}}

    proc Choose {what value choices} {
        if {$value in $choices} {return $value}
        throw [list PLEAT VALUE $what] "bad $what \"$value\": must be one of [join $choices {, }]"
    }
}
