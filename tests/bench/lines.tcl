# Lines of a program with 500 MB of debug information, beside perf; and whether the two agree on a real program.
source [file join [file dirname [info script]] .. support harness.tcl]
source $root/tests/support/costs.tcl

set megabytes [expr {$argc > 0 ? [lindex $argv 0] : 500}]
set busyUnits 40

proc figure {what value} {puts [format "%-52s %s" $what $value]}

# One unit with many inlined calls. It has no global names, so it can be linked in any number of times.
proc unitSource {} {
    set text "void enrol(unsigned long (*)(unsigned long));\n"
    for {set i 0} {$i < 16} {incr i} {
        append text "static inline __attribute__((always_inline)) unsigned long step${i}(unsigned long x, int n) {\n"
        append text "    unsigned long y = x >> [expr {$i + 3}];\n    unsigned long z = y * n;\n    return z ^ (x + $i);\n}\n"
    }
    for {set f 0} {$f < 100} {incr f} {
        append text "static __attribute__((noinline)) unsigned long f${f}(unsigned long x) {\n"
        append text "    for (int n = 0; n < 200; n++) {\n"
        for {set i 0} {$i < 32} {incr i} {append text "        x = step[expr {($f + $i) % 16}](x, n + $f);\n"}
        append text "    }\n    return x;\n}\n"
        append calls "    x = f${f}(x);\n"
    }
    append text "static unsigned long all(unsigned long x) {\n$calls    return x;\n}\n"
    append text "static __attribute__((constructor)) void start(void) { enrol(all); }\n"
}

proc debugBytes {file} {
    set sizes [regexp -all -inline -line {^\.debug_\S+ +(\d+)} [exec size -A $file]]
    tcl::mathop::+ {*}[dict values $sizes]
}

exec gcc -O2 -g -c [writeFile unit.c [unitSource]]
set units [expr {max($busyUnits, int(ceil($megabytes * 1.02e6 / [debugBytes unit.o])))}]
exec gcc -O2 -g -fuse-ld=gold -o large [writeFile main.c "#include <time.h>
static unsigned long (*units\[$units\])(unsigned long);
static int count;
void enrol(unsigned long (*unit)(unsigned long)) { units\[count++\] = unit; }
int main(void) {
    volatile unsigned long x = 1;
    for (int i = 0; clock() < 3 * CLOCKS_PER_SEC; i++) x = units\[(i % $busyUnits + 1) * (count - 1) / $busyUnits\](x);
}"] {*}[lrepeat $units unit.o]
figure "debug information, in $units units of which $busyUnits run" [format "%.0f MB" [expr {[debugBytes large] / 1e6}]]

writeFile first.tcl {
    Dg start cpu Source/*/*
    proc DgDataCallback {args} {
        if {[llength [Dg histograms cpu Source/*/*]] == 0} return
        puts "lines at [clock milliseconds]"
        exit
    }
}
set start [clock milliseconds]
set outcome [run time --format %M --output peak $pleat run --no-gui --visi first.tcl -o large.pleat -- ./large]
regexp {lines at (\d+)} [dict get $outcome out] -> shown
figure "first lines in a visi (target: 2,000 ms)" "[expr {$shown - $start}] ms"
figure "peak memory of the largest process (target: 300 MB)" [format "%.0f MB" [expr {[readFile peak] * 1024 / 1e6}]]
figure "pleatd's processor time in the run of 3 s" [format "%.2f s" [total [report large.pleat] observed_cost]]

set sample {perf record --quiet --no-buildid-cache -e cpu-clock -F 300}
exec {*}$sample -o large.perf ./large
figure "pleat report (target: half of perf's time)" [timeAndMemory 3 $pleat report large.pleat]
figure "pleat report --metric cpu@Source/*/*" [timeAndMemory 3 $pleat report large.pleat --metric cpu@Source/*/*]
figure "perf report --sort srcline" [timeAndMemory 1 perf report --stdio --sort srcline -i large.perf]

# Both sample the same run of zlib's `enough`, and perf often enough for its own error to be small.
exec gcc -O2 -g -o enough /usr/share/doc/zlib1g-dev/examples/enough.c
run {*}$sample -F 3000 -o enough.perf $pleat run --no-gui -o enough.pleat -- ./enough 286 10 17
set ours [dict get [json::json2dict [exec $pleat report enough.pleat --format json --metric cpu@Source/enough.c/*]] histograms]
set theirs [exec perf report --stdio --comms enough --dsos enough --sort srcline --fields period,srcline -i enough.perf 2> /dev/null]
set theirs [lsort -stride 3 -index 1 -integer -decreasing [regexp -all -inline -line {^ *(\d+) +enough.c:(\d+)} $theirs]]
puts "\nThe hottest lines of enough.c, in seconds. One in twenty may lie beyond its error."
foreach {- nanoseconds line} [lrange $theirs 0 29] {
    set entry {total 0 error 0}
    foreach one $ours {if {[lindex [dict get $one focus Source] 1] == $line} {set entry $one}}
    dict with entry {}
    set seconds [expr {$nanoseconds / 1e9}]
    figure "line $line: perf [format %.3f $seconds]" \
        [format "%.3f ± %.3f%s" $total $error [expr {abs($total - $seconds) <= $error ? "" : ", beyond the error"}]]
}

done
