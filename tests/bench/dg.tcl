# How soon a closed bucket reaches a script, and what reading the grid costs.
source [file join [file dirname [info script]] .. support visis.tcl]

set metronome [program visis/metronome.c]

# The count up to a bucket's end tells, by the program's own clock, when that bucket closed.
set result [run $pleat run -o latency.pleat --count tick --visi [writeFile latency.tcl {
    proc DgDataCallback {first last} {lappend ::starts [expr {[clock microseconds] - 100 * [Dg sum 0 0 0 $last]}]}
    proc DgEndCallback {} {puts "starts [lrange $::starts 3 end-2]"}
}] -- $metronome]
regexp {start (\d+)\nstarts (.*)} [dict get $result out] - start starts
set delays [lsort -real [lmap seen $starts {expr {($seen - $start) / 1000.0}}]]
puts [format "closed bucket to DgDataCallback: median %.2f ms, worst %.2f ms of %d (target 10 ms)" \
    [lindex $delays [expr {[llength $delays] / 2}]] [lindex $delays end] [llength $delays]]

run $pleat run -o dense.pleat --bin-width 0.002 --bins 2000 --duration 2.1 --metric cpu -- timeout 2.2 $metronome
puts -nonewline [dict get [run $pleat view dense.pleat --visi [writeFile costs.tcl {
    proc nothing {} {}
    # Nanoseconds for each of 1000 buckets, best of 50.
    proc cost {body} {
        proc measured {} $body
        tcl::mathfunc::min {*}[lmap - [lrepeat 50 {}] {lindex [time measured 10] 0}]
    }
    proc loop {command} {cost "for {set b 0} {\$b < 1000} {incr b} {$command}"}

    proc DgEndCallback {} {
        set bare [loop {}]
        set empty [expr {[loop nothing] - $bare}]
        set value [expr {[loop {Dg value 0 0 $b}] - $bare}]
        puts [format "Dg value: %.0f ns; an empty procedure: %.0f ns; ratio %.2f (target 2)" $value $empty [expr {$value / $empty}]]
        set each [loop {lappend values [Dg value 0 0 $b]}]
        set all [cost {Dg values 0 0 0 999}]
        puts [format "Dg values: %.1f ns a bucket; a loop over Dg value: %.0f ns; %.1f times faster (target 10)" $all $each \
            [expr {$each / $all}]]
        foreach command {{Dg sum 0 0} {Dg aggregate 0 0} {Dg valid 0 0} {Dg lastbucket} {Dg metricname 0} {Dg resourcename 0}} {
            puts [format "%s: %.0f ns" $command [expr {[loop $command] - $bare}]]
        }
    }
}]] out]
done
