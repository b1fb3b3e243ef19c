# Probes in a loaded redis, the time until they are live, the pause, and many functions and processes.
source [file dirname [info script]]/../support/harness.tcl
source $::root/tests/support/costs.tcl
source $::root/tests/support/workloads.tcl

proc row {what value {note ""}} {puts [format "%-56s %-12s %s" $what $value $note]}
proc median {values} {lindex [lsort -real $values] [expr {[llength $values] / 2}]}

# Starts a monitor, runs the script once it is live, and returns the milliseconds until then.
proc during {command stream pattern script} {
    upvar 1 monitor monitor
    set start [clock microseconds]
    set monitor [spawn {*}$command]
    expect $monitor $stream $pattern
    set delay [expr {([clock microseconds] - $start) / 1e3}]
    uplevel 1 $script
    signal $monitor INT
    finish $monitor
    return $delay
}

proc pleatOn {pid args} {list [list $::pleat attach -o /dev/null {*}$args $pid] err measuring}

set server [startRedis]
set pid [pidOf $server]
proc serverTime {requests} {
    set before [cpuSeconds $::pid]
    exec redis-benchmark -s redis.sock -t set -P 32 -n $requests -q
    expr {([cpuSeconds $::pid] - $before) / $requests}
}

set site /proc/$pid/exe:processCommand
set peer [list [list bpftrace -p $pid -e "uprobe:$site { @start\[tid\] = nsecs } uretprobe:$site { @ = sum(nsecs - @start\[tid\]) }
    interval:ms:1 /!@live/ { @live = 1; printf(\"live\\n\") }"] out live]
for {set round 0} {$round < 7} {incr round} {
    lappend alone [serverTime 500000]
    lappend delays [during {*}[pleatOn $pid --time processCommand] {lappend timed [serverTime 500000]}]
    if {$round < 3} {lappend peerDelays [during {*}$peer {lappend traced [serverTime 50000]}]}
}
proc ratio {times} {format "%.3f x" [expr {[tcl::mathfunc::min {*}$times] / [tcl::mathfunc::min {*}$::alone]}]}
row "redis's processor time, timing processCommand" [ratio $timed] "at most 1.08; bpftrace [ratio $traced]"
row "From attach to live probes" [format "%.1f ms" [median $delays]] [format "at most half of bpftrace's %.0f ms" [median $peerDelays]]
stopRedis $server

set watchful [spawn [program probes/watchful.c]]
for {set round 0} {$round < 7} {incr round} {
    set ${watchful}(out) ""
    say $watchful ""
    during {*}[pleatOn [pidOf $watchful] --time probed] {
        say $watchful ""
        lappend pauses [expect $watchful out {\d+$}]
    }
}
finish $watchful
row "Longest pause of the program while attaching" [format "%.2f ms" [expr {[median $pauses] / 1e3}]] "under 2 ms"

set text "#include <unistd.h>\nint main(void) { char byte; return write(1, \"up\\n\", 3) + read(0, &byte, 1) < 0; }\n"
for {set i 0} {$i < 10000} {incr i} {append text "int many_${i}(int x) { return x < $i ? x * $i : x + 1; }\n"}
exec gcc -O0 [writeFile many.c $text] -o many
set many [spawn ./many]
expect $many out up
row "From attach to live timers in 10,000 functions" [format "%.0f ms" [during {*}[pleatOn [pidOf $many] --time many_*] {}]] "under 1000 ms"
finish $many

exec gcc -O2 -pthread $::root/tests/programs/sampling/swarm.c [manyFunctions] -o large
foreach {what threads pattern} {"200,000 functions" 1 library::* "10,000 functions, 1,000 threads" 1000 library::f10*} {
    set large [spawn ./large sleeping $threads]
    expect $large out ready
    set delay [during {*}[pleatOn [pidOf $large] --time $pattern] {
        set daemon [childNamed [pidOf $monitor] */pleatd*]
        after 1000
        set before [cpuSeconds $daemon]
        after 1000
        set load [format "then %.0f%% of a core and %.0f MB" [expr {100 * ([cpuSeconds $daemon] - $before)}] [expr {[heapBytes $daemon] / 1e6}]]
    }]
    row "The same in $what" [format "%.0f ms" $delay] $load
    finish $large
}

set idle [spawn cat]
foreach options {{} {--time malloc}} {
    during {*}[pleatOn [pidOf $idle] {*}$options] {
        after 1000
        set resident [residentBytes [childNamed [pidOf $monitor] */pleatd*]]
    }
    row "Resident memory of an idle pleatd $options" [format "%.1f MB" [expr {$resident / 1e6}]] "under 10 MB"
}
finish $idle

set loop {sh -c {i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i + 1)); done}}
set alone [lindex [time {run {*}$loop}] 0]
foreach options {{} {--count malloc} {--time malloc}} {
    set followed [lindex [time {run $pleat run -o /dev/null {*}$options -- {*}$loop}] 0]
    row "Added to each of 2,000 short processes $options" [format "%.2f ms" [expr {($followed - $alone) / 2e6}]] "under 1 ms"
}

done
