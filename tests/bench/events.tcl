# What a signal, a new thread and a fork cost a program that does nothing else, as multiples of their cost without pleat.
source [file dirname [info script]]/../support/harness.tcl

set events [program calls/events.c]
set run [list $pleat run --no-gui -o /dev/null]
set ways [dict create alone {} pleat [list {*}$run --] perf {perf record --quiet --freq 100 -g -o /dev/null --} \
    "perf denied" [list [program container.c] {*}$run --] "with probes" [list {*}$run --count event --]]

puts [format "%-8s%10s%10s%10s%14s%14s" "" {*}[dict keys $ways]]
foreach kind {signal thread fork} {
    set best {}
    for {set turn 0} {$turn < 5} {incr turn} {
        dict for {way launcher} $ways {dict lappend best $way [dict get [dict get [run {*}$launcher $events $kind 1] out] mean]}
    }
    set times [lmap {way means} $best {lindex [lsort -real $means] 2}]
    puts [format "%-8s%7.1f µs%9.2f×%9.2f×%13.2f×%13.2f×" $kind [lindex $times 0] \
        {*}[lmap time [lrange $times 1 end] {expr {$time / [lindex $times 0]}}]]
}
puts "Target: at most 1.3× for pleat, where perf events are allowed."
done
