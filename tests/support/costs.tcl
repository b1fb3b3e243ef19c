# What running processes cost, for benchmarks.

# The seconds of processor time that a process's threads have used.
proc cpuSeconds {pid} {
    set nanoseconds 0
    foreach file [glob /proc/$pid/task/*/schedstat] {incr nanoseconds [lindex [readFile $file] 0]}
    expr {$nanoseconds / 1e9}
}

proc StatusBytes {pid field} {
    regexp "$field:\\s+(\\d+)" [readFile /proc/$pid/status] -> kilobytes
    expr {$kilobytes * 1024}
}

# Its private memory in use, and all that is resident.
proc heapBytes {pid} {StatusBytes $pid RssAnon}
proc residentBytes {pid} {StatusBytes $pid VmRSS}

# A command's best wall time and processor time of so many turns, and the peak memory of its largest process.
proc timeAndMemory {turns args} {
    set timed {TIMEFORMAT="%3R %3U %3S"; time command time --format %M --output peak "$@" < /dev/null &> /dev/null}
    for {} {$turns > 0} {incr turns -1} {
        lassign [exec bash -c $timed bash {*}$args 2>@1] wall user system
        lappend walls [expr {1e3 * $wall}]
        lappend cpus [expr {1e3 * ($user + $system)}]
    }
    format "%5.0f ms, %5.0f ms CPU, %4.0f MB" [tcl::mathfunc::min {*}$walls] [tcl::mathfunc::min {*}$cpus] \
        [expr {[readFile peak] * 1024 / 1e6}]
}

# The child whose command line matches.
proc childNamed {parent pattern} {
    foreach child [childrenOf $parent] {
        if {[string match $pattern [string map {\0 " "} [readFile /proc/$child/cmdline]]]} {return $child}
    }
    error "process $parent has no child like $pattern"
}
