# How soon the consultant names a procedure, what its search costs, and how fast a large feedback file is.
source [file join [file dirname [info script]] .. support harness.tcl]
source $root/tests/support/findings.tcl

set planted [program planted.c -g -fopenmp]

proc verdictTime {scenario args} {
    run $::pleat run --consult -o verdict.pleat {*}$args -- $::planted $scenario 1.5
    dict get [lindex [findingsOf verdict.pleat] 0] at
}

foreach {scenario what} {
    deep "cpu_bound, 45 calls deep" lock sync_wait slow_source io_wait small_writes small_io uneven_threads imbalance
} {
    puts [format "%s: verdict after %.2f s (target 3 s), with feedback %.2f s (target 1 s); Paradyn's default is 6 s a level" \
        $what {*}[lmap run {first second} {verdictTime $scenario --feedback $scenario.feedback}]]
}

# The worst case for probes is a suspect that is tiny and called all the time.
writeFile fixed.c {
    #include <stdio.h>
    #include <time.h>
    __attribute__((noipa)) unsigned long step(unsigned long x) { return ((x * 3 + 1) * x + 7) * x; }
    int main(void) {
        struct timespec begin, end;
        unsigned long x = 1;
        clock_gettime(CLOCK_MONOTONIC, &begin);
        for (long i = 0; i < 700000000; ++i) x = step(x);
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("%f %lu\n", end.tv_sec - begin.tv_sec + (end.tv_nsec - begin.tv_nsec) / 1e9, x);
    }
}
exec gcc -O2 fixed.c -o fixed
foreach turn {1 2 3} {
    lappend alone [lindex [exec ./fixed] 0]
    lappend consulted [lindex [dict get [run $pleat run --consult -o /dev/null -- ./fixed] out] 0]
}
set alone [tcl::mathfunc::min {*}$alone]
puts [format "the search slows a %.1f s program by %.1f%% (target 5%%)" $alone \
    [expr {100 * ([tcl::mathfunc::min {*}$consulted] / $alone - 1)}]]

for {set index 0} {$index < 100000} {incr index} {
    append sections "# number $index\n%begin procedure function_$index\n\tprobe auto\n\thot false\n\tshare 0\n\tsize 108\n\taddress 0x$index\n%end\n"
}
set times [lmap turn {1 2 3} {
    writeFile large.feedback $sections
    lindex [time {run $pleat run --feedback large.feedback -o /dev/null -- true}] 0
}]
if {[file size large.feedback] <= [string length $sections]} {error "the file was not written back"}
puts [format "a whole run with a feedback file of 100,000 sections takes %.2f s (target 1 s)" [expr {[tcl::mathfunc::min {*}$times] / 1e6}]]
done
