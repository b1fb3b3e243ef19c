# How long programs stand still, as they see it themselves: for their own probes, and for work done for another.
source [file dirname [info script]]/../support/harness.tcl
source $::root/tests/support/workloads.tcl

set clang [lindex [glob /usr/lib/llvm-16/lib/libclang-cpp.so.*] 0]
set watchful [program probes/watchful.c]
set loading [program probes/loading.c]
set container [program container.c]

proc row {what value {note ""}} {puts [format "%-72s %-10s %s" $what $value $note]}

proc median {script} {
    for {set round 0} {$round < [rounds 3]} {incr round} {lappend values [uplevel 1 $script]}
    lindex [lsort -real $values] [expr {[llength $values] / 2}]
}

# The longest pause of a watchful.c while the script runs, in milliseconds.
proc longestPause {job script} {
    set ${job}(out) ""
    say $job ""
    uplevel 1 $script
    say $job ""
    expr {[expect $job out {^\d+$}] / 1e3}
}

proc stop {monitor} {
    signal $monitor INT
    finish $monitor
}

proc pauseRow {what pause} {row $what [format "%.2f ms" $pause] [format "at most 5 ms; alone %.2f ms" $::alone]}

set job [spawn $watchful]
set alone [median {longestPause $job {pause 1000}}]
finish $job

# From before the attach until after the detach.
proc pauseWhileAttached {prefix command pattern} {
    set job [spawn {*}$prefix {*}$command]
    longestPause $job {}
    set longest [longestPause $job {
        set monitor [spawn {*}$prefix $::pleat attach -o /dev/null --trust-sandbox --time $pattern [pidOf $job]]
        expect $monitor err measuring
        pause 1000
        stop $monitor
    }]
    finish $job
    return $longest
}

exec gcc -O2 $::root/tests/programs/probes/watchful.c [manyFunctions] -o many
set withClang [list env LD_PRELOAD=$clang $watchful]
foreach {what prefix command pattern} [list \
    "one timer" {} $watchful probed \
    "timers in clang::*" {} $withClang clang::* \
    "the same without perf events" $container $withClang clang::* \
    "the same, taking signals" {} [list {*}$withClang signals] clang::* \
    "timers in 200,000 functions" {} ./many library::*] {
    pauseRow "From attach to detach, $what" [median {pauseWhileAttached $prefix $command $pattern}]
}

# A program that takes signals, while one daemon works for its sibling too.
proc pauseOfSibling {options script} {
    set job [spawn $::watchful signals]
    set sibling [spawn sh]
    set monitor [spawn $::pleat attach -o /dev/null --time probed {*}$options [pidOf $job] [pidOf $sibling]]
    expect $monitor err measuring
    set longest [longestPause $job $script]
    stop $monitor
    finish $sibling
    finish $job
    return $longest
}

writeFile source.cpp "#include <regex>\nstd::regex pattern(\"a\");\n"
set compile {
    say $sibling "clang++-16 -O1 -c source.cpp; echo compiled"
    expect $sibling out compiled
}
pauseRow "While a sibling's stacks are first sampled in clang" [median {pauseOfSibling {} $compile}]
pauseRow "While a sibling gets timers in clang::Sema::*" [median {pauseOfSibling {--time clang::Sema::*} $compile}]

writeFile listing.tcl {Dg children Procedure/[file tail [lindex $argv 0]]; exit}
pauseRow "While a visi has libclang-cpp's procedures listed" [median {
    pauseOfSibling {} {
        say $sibling "LD_PRELOAD=$::clang sh -c 'echo loaded; i=0; while \[ \$i -lt 200000 \]; do i=\$((i + 1)); done; echo spun; read line'"
        expect $sibling out spun
        run $::pleat visi --run [pidOf $monitor] listing.tcl $::clang
        say $sibling ""
    }
}]

proc loadTime {args} {
    set job [spawn {*}$args $::loading]
    say $job $::clang
    set time [expect $job out {loaded in (\d+)}]
    finish $job
    return $time
}

set plain [median loadTime]
set symbols [exec nm -DC --defined-only $clang]
foreach {option pattern} {--time clang::* --count clang::*} {
    set functions [llength [lsort -unique [lmap {- address} [regexp -all -inline -line {^(\w+) [TW] clang::} $symbols] {set address}]]]
    set wait [expr {[median {loadTime $::pleat run -o /dev/null $option $pattern --}] - $plain}]
    row "dlopen of libclang-cpp waits under $option $pattern, for each of $functions" \
        [format "%.1f µs" [expr {1.0 * $wait / $functions}]] [format "at most 10 µs; alone it takes %.0f ms" [expr {$plain / 1e3}]]
}

done
