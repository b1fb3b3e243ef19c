# Each command that measures, on a small program and on one of 200,000 functions and 1,000 threads; and scrapes.
source [file dirname [info script]]/hosts/synthetic.tcl
source $root/tests/support/workloads.tcl

proc row {args} {puts [format "%-32s %-34s %s" {*}$args]}

exec gcc -c [manyFunctions]
foreach {size threads extra} {small 0 {} large 1000 many.o} {
    file rename [program sampling/steady.c {*}$extra] $size-brief
    file rename [program crowd.c -g {*}$extra] $size-crowd
    set brief [list ./$size-brief $threads 0]
    set measure [list $pleat run -o bench.pleat]
    dict lappend figures "the program alone" [timeAndMemory 3 {*}$brief]
    dict lappend figures run [timeAndMemory 3 {*}$measure -- {*}$brief]
    dict lappend figures "run --time f" [timeAndMemory 3 {*}$measure --time churn -- {*}$brief]
    dict lappend figures "run --count MISSING" [timeAndMemory 3 {*}$measure --count library::g199999 -- {*}$brief]
    dict lappend figures "run -- pleat exec" [timeAndMemory 3 {*}$measure --listen 127.0.0.1:0 -- $pleat exec {*}$brief]
    dict lappend figures "trace --in f" [timeAndMemory 3 $pleat trace -o bench.pleat --in churn -- {*}$brief]
    dict lappend figures "watch --then detach" \
        [timeAndMemory 3 $pleat watch ballast -o bench.pleat --then detach -- ./$size-crowd $threads]

    set crowd [spawn ./$size-crowd $threads]
    expect $crowd out ready
    set attach [list $pleat attach -o bench.pleat --time serve [pidOf $crowd]]
    dict lappend figures "attach --duration 0" [timeAndMemory 3 {*}$attach --duration 0]
    set job [spawn {*}$attach]
    expect $job err measuring
    writeFile first.tcl {proc DgConfigCallback {} exit}
    dict lappend figures "visi, to its first callback" [timeAndMemory 3 $pleat visi first.tcl --run [pidOf $job]]
    dict lappend figures "hosts --run" [timeAndMemory 3 $pleat hosts --run [pidOf $job]]
    dict lappend figures "the frontend's share of a core" [format %.1f%% [expr {100 * [coresUsed [pidOf $job] 2]}]]
    finish $crowd
    finish $job
}
row "" "small program" "200,000 functions, 1,000 threads"
dict for {name cells} $figures {row $name {*}$cells}
row hosts [timeAndMemory 5 $pleat hosts] ""
row --help [timeAndMemory 5 $pleat run --help] ""

exec gcc -O2 [writeFile trivial.c {__attribute__((noipa)) int f(int x) { return x * x / 3; } int main(void) { return f(0); }}] -o trivial
row "run --time f, a trivial program" [timeAndMemory 20 $pleat run --time f -- ./trivial] \
    "uftrace record: [timeAndMemory 20 uftrace record --no-libcall -P f ./trivial] (target: no longer)"

foreach histograms {200 100000} {
    set job [syntheticRun 10 [expr {$histograms / 10}] --prometheus 127.0.0.1:0]
    set address [expect $job err {serving (\S+)}]
    pause 1500
    set idle [coresUsed [pidOf $job] 2]
    set heap [heapBytes [pidOf $job]]
    set before [cpuSeconds [pidOf $job]]
    set wall [exec curl --silent --fail --noproxy * --output page --write-out %{time_total} $address]
    set cpu [expr {[cpuSeconds [pidOf $job]] - $before - $idle * $wall}]
    puts [format "%6d live histograms: %4.1f%% of a core, %3.0f MB; a scrape of %4.1f MB takes %.0f ms, %.0f ms CPU" \
        $histograms [expr {100 * $idle}] [expr {$heap / 1e6}] [expr {[file size page] / 1e6}] [expr {1e3 * $wall}] [expr {1e3 * $cpu}]]
    finish $job
}
done
