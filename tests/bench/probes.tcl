# What a probe adds to a call, beside the floor and the peers; and how right a timer is.
source [file dirname [info script]]/../support/harness.tcl

set profiled [program probes/hot_loop.c -pg -DGPROF]
file rename $profiled ${profiled}_pg
set loop [program probes/hot_loop.c]
set monitor [list $pleat run -o /dev/null]

proc callTime {args} {
    set result [run {*}$args]
    if {![regexp -line {^\d+\.\d+$} [dict get $result out] time]} {error "$args: [dict get $result err]"}
    return $time
}

proc best {args} {tcl::mathfunc::min [callTime {*}$args] [callTime {*}$args] [callTime {*}$args]}

proc row {what time {floor ""} {target ""}} {
    puts [format "%-38s %9.2f ns %-22s %s" $what $time [expr {$floor eq "" ? "" : [format "%.2f x the floor" [expr {$time / $floor}]]}] $target]
}

row "No probe" [best $loop 1 100000000]
foreach threads {1 8} {
    set calls [expr {100000000 / $threads}]
    row "Floor count, threads: $threads" [set counting [best $loop $threads $calls count]]
    row "pleat --count, threads: $threads" [best {*}$monitor --count tiny -- $loop $threads $calls] $counting "at most 1.3"
    set calls [expr {$calls / 10}]
    row "Floor time, threads: $threads" [set timing [best $loop $threads $calls time]]
    row "pleat --time, threads: $threads" [best {*}$monitor --time tiny -- $loop $threads $calls] $timing "at most 1.25"
}
row "pleat --time --cost-limit 5" [best {*}$monitor --cost-limit 5 --time tiny -- $loop 1 100000000] $timing "at most 0.25"
row "gprof (counts)" [best ${loop}_pg 1 20000000] $counting
row "uftrace (times)" [best uftrace record --no-libcall -P tiny $loop 1 1000000] $timing
row "bpftrace (counts)" [callTime bpftrace -e "uprobe:$loop:tiny { @ = count() }" -c "$loop 1 100000"] $counting
row "bpftrace (times)" [callTime bpftrace -c "$loop 1 100000" -e "uprobe:$loop:tiny { @start\[tid\] = nsecs }
    uretprobe:$loop:tiny { @ = sum(nsecs - @start\[tid\]) }"] $timing

set names {brief recursive tail_direct tail_library tail_indirect signalled throws jumps ends_thread}
set own [dict get [run $pleat run -o timed.pleat {*}[concat {*}[lmap name $names {list --time $name}]] -- [program probes/timed.cpp]] out]
set report [report timed.pleat]
set errors [lmap name $names {expr {abs([total $report wall_time $name] / [lindex [dict get $own $name] end] - 1)}}]
puts [format "Largest error against the program's own clock, calls of 20 us and more: %.2f%%, target 2%%" [expr {100 * [tcl::mathfunc::max {*}$errors]}]]

run $pleat run -o short.pleat --time tiny -- $loop 1 10000000
puts [format "Time shown for one call of the tiny function: %.1f ns" [expr {[total [report short.pleat] wall_time tiny] * 100}]]

done
