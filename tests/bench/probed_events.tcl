# What a system call costs a build with AddressSanitizer, and a fork a program with every function timed.
source [file dirname [info script]]/../support/harness.tcl

set sanitized [program probes/repeating.c -fsanitize=address]
file rename $sanitized ${sanitized}_asan
append sanitized _asan
set plain [program probes/repeating.c]
set monitor [list $pleat run -o /dev/null]

# In nanoseconds: the best of several rounds in one process.
proc best {order args} {
    set job [spawn {*}$args]
    expect $job out ready
    for {set round 0} {$round < [rounds 7]} {incr round} {
        set ${job}(out) ""
        say $job $order
        lappend times [expect $job out {^(\d+) ns}]
    }
    if {[dict get [finish $job] status] != 0} {error "$args has failed"}
    tcl::mathfunc::min {*}$times
}

proc row {what value note} {puts [format "%-66s %-18s %s" $what $value $note]}

set calls "calls 300000"
foreach {what prefix options} [list "" {} {} ", without perf events" [program container.c] {} ", with a timer" {} {--time main}] {
    set alone [best $calls {*}$prefix $sanitized]
    set time [best $calls {*}$prefix {*}$monitor {*}$options -- $sanitized]
    row "A system call under AddressSanitizer$what" [format "%d ns (%.2f x)" $time [expr {1.0 * $time / $alone}]] "at most 1.3 x"
}

set forks "forks 200"
set alone [best $forks $plain]
foreach options {{--time main} {--time *}} {
    row "A fork, exit and wait under $options" [format "%.2f ms" [expr {[best $forks {*}$monitor {*}$options -- $plain] / 1e6}]] \
        [format "under 1 ms; alone %.2f ms" [expr {$alone / 1e6}]]
}

done
