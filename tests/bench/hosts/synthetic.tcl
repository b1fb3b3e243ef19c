# Runs whose hosts are made up by synthetic_hosts, on the loopback address.
source [file dirname [info script]]/../../support/harness.tcl
source $::root/tests/support/costs.tcl

# Returns pleat's job once all have joined. Each host has `histograms` that change in every tick.
proc syntheticRun {hosts histograms args} {
    set job [spawn prlimit --nofile=4096 $::pleat run -o synthetic.pleat --listen 127.0.0.1:0 {*}$args \
        --metric procedure_calls@Machine/*,Procedure/* -- $::build/tests/synthetic_hosts $hosts $histograms]
    expect $job err "all have joined"
    return $job
}

# The share of one core that a process uses over the next seconds.
proc coresUsed {pid seconds} {
    set before [cpuSeconds $pid]
    after [expr {int($seconds * 1000)}]
    expr {([cpuSeconds $pid] - $before) / $seconds}
}
