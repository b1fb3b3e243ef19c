# A widget from nothing but a canvas: a column for each bucket of the first histogram.
set top 1e-9
pack [canvas .strip -width [Dg numbins] -height 120 -background white]

proc draw {first last} {
    set bucket $first
    foreach value [Dg values 0 0 $first $last] {
        .strip delete bucket$bucket
        if {$value ne "" && $value > 0} {
            if {$value > $::top} {
                .strip scale all 0 120 1 [expr {$::top / $value}]
                set ::top $value
            }
            .strip create line $bucket 120 $bucket [expr {120 - 110 * $value / $::top}] -fill #0072b2 \
                -tags bucket$bucket
        }
        incr bucket
    }
}

proc DgDataCallback {first last} {
    if {[Dg nummetrics] > 0} {draw $first $last}
}

# Every bucket has changed.
proc DgFoldCallback {} {
    .strip delete all
    DgDataCallback 0 [Dg lastbucket]
}
