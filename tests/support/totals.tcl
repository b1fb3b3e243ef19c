# Sampled totals, asked of a recording afterwards.
source [file dirname [info script]]/harness.tcl

# A metric's totals for the whole program, by their paths in one hierarchy.
proc totalsBy {recording metric hierarchy} {
    set report [json::json2dict [exec $::pleat report $recording --format json --metric $metric@$hierarchy/*/*]]
    set totals {}
    foreach entry [dict get $report histograms] {
        dict set totals [list {*}[dict get $entry focus $hierarchy]] [dict get $entry total]
    }
    return $totals
}

# The same by the lines of one file.
proc totalsByLine {recording metric file} {
    set totals {}
    dict for {path total} [totalsBy $recording $metric Source] {
        if {[file tail [lindex $path 0]] eq $file} {dict set totals [lindex $path 1] $total}
    }
    return $totals
}
