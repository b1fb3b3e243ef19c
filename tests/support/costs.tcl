# What running processes cost, for benchmarks.

# The seconds of processor time that a process's threads have used.
proc cpuSeconds {pid} {
    set nanoseconds 0
    foreach file [glob /proc/$pid/task/*/schedstat] {incr nanoseconds [lindex [readFile $file] 0]}
    expr {$nanoseconds / 1e9}
}

# Its private memory in use.
proc heapBytes {pid} {
    regexp {RssAnon:\s+(\d+)} [readFile /proc/$pid/status] -> kilobytes
    expr {$kilobytes * 1024}
}

# A command's best wall time of so many turns, and the peak memory of its largest process, as "8 ms, 11 MB".
proc timeAndMemory {turns args} {
    set times [lmap _ [lrepeat $turns {}] {
        lindex [time {exec time --quiet --format %M --output peak {*}$args < /dev/null >& /dev/null}] 0
    }]
    format "%.0f ms, %.0f MB" [expr {[tcl::mathfunc::min {*}$times] / 1e3}] [expr {[readFile peak] * 1024 / 1e6}]
}
