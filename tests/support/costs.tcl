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
