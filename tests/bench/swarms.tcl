# What default monitoring costs with very many threads, processes, frames or libraries. Arguments pick the loads.
source [file dirname [info script]]/../support/harness.tcl
source $::root/tests/support/costs.tcl

set swarm [program sampling/swarm.c]
exec gcc -O2 -shared -fPIC $::root/tests/programs/sampling/swarm.c -o lib0.so
for {set i 1} {$i < 600} {incr i} {file copy lib0.so lib$i.so}

# Runs the load for two seconds, and `meanwhile` with its job for the second of them. Returns its steps a second.
proc stepRate {command meanwhile} {
    upvar 1 job job
    set job [spawn {*}$command]
    expect $job out ready
    after 1000
    uplevel 1 $meanwhile
    lindex [dict get [finish $job] out] end
}

puts [format "%-32s %8s %9s %6s %9s" "" "pleatd" resident files slowdown]
foreach {load limit} {
    {sleeping 1} 1024  {sleeping 1000} 1024  {sleeping 10000} 1024  {waking 1000} 1024  {waking 1000} 256
    {busy 1000} 1024  {threads 100} 1024  {processes 1} 1024  {deep 1000} 1024  {deep 100000} 1024  {libraries 600} 1024
} {
    if {$argv ne "" && [lindex $load 0] ni $argv} continue
    set works [expr {[lindex $load 0] ne "sleeping"}]
    if {$works} {set alone [stepRate [list $swarm {*}$load] {after 500}]}
    set measured [stepRate [list prlimit --nofile=$limit $::pleat run --no-gui -o swarm.pleat -- $swarm {*}$load] {
        set daemon [lindex [childrenOf [pidOf $job]] 0]
        # It looks at a few thousand new threads a second.
        if {!$works} {after [expr {[lindex $load 1] * 7 / 10}]}
        set before [cpuSeconds $daemon]
        after 1000
        set figures [list [expr {100 * ([cpuSeconds $daemon] - $before)}] [expr {[residentBytes $daemon] / 1048576.0}] \
            [llength [glob /proc/$daemon/fd/*]]]
    }]
    puts [format "%-32s %7.1f%% %6.1f MB %6d %9s" "$load, ulimit -n $limit" {*}$figures \
        [expr {$works ? [format %.2fx [expr {$alone / $measured}]] : ""}]]
}
done
