# One tick of a real pleatd with 500 histograms, beside one scrape of node_exporter.
source [file dirname [info script]]/../support/harness.tcl
source $::root/tests/support/costs.tcl

# Returns the daemon's share of a core, and the run's number of histograms.
proc daemonCost {command args} {
    set job [spawn $::pleat run -o tick.pleat {*}$args -- {*}$command]
    expect $job out ready
    set daemon [lindex [childrenOf [pidOf $job]] 0]
    after 1500
    set before [cpuSeconds $daemon]
    after 4000
    set cost [expr {([cpuSeconds $daemon] - $before) / 4}]
    writeFile stop ""
    finish $job
    file delete stop
    list $cost [llength [dict get [report tick.pleat] histograms]]
}

proc scrape {} {
    set job [spawn prometheus-node-exporter --web.listen-address=127.0.0.1:0]
    set address [expect $job err {Listening on.*address=(\S+)\s}]
    set page [exec curl --silent --noproxy * http://$address/metrics]
    set before [cpuSeconds [pidOf $job]]
    exec curl --silent --noproxy * {*}[lrepeat 50 http://$address/metrics]
    list [expr {([cpuSeconds [pidOf $job]] - $before) / 50}] [regexp -all -line {^[^#]} $page]
}

for {set i 0} {$i < 470} {incr i} {
    append functions "__attribute__((noipa)) void counted$i\(void) { ++calls; }\n"
    append calls "counted$i\(); "
}
exec gcc -O2 -o counted [writeFile counted.c "#include <stdio.h>\n#include <unistd.h>\nvolatile long calls;\n$functions
    int main(void) { puts(\"ready\"); fflush(stdout); while (access(\"stop\", F_OK)) { $calls usleep(20000); } }"]

lassign [scrape] peer series
puts [format "node_exporter: %.2f ms a scrape of %d series" [expr {$peer * 1e3}] $series]
foreach {name command options} {
    "470 counted functions" ./counted {--count counted*}
    "44 waiting processes" {sh -c {exec 3<&0; for i in $(seq 43); do cat <&3 & done; echo ready; wait}} {}
} {
    lassign [daemonCost $command {*}$options] usual histograms
    # Stacks are sampled at the same rate however often the daemon ticks, so the difference is 40 ticks a second.
    lassign [daemonCost $command {*}$options --bin-width 0.02] frequent
    puts "pleatd with $name, $histograms histograms:"
    foreach {what cost} [list "a tick" [expr {($frequent - $usual) / 40}] "0.1 s, sampling included" [expr {$usual / 10}]] {
        puts [format "  %s: %.3f ms, %.3f of a scrape (target 0.1)" $what [expr {$cost * 1e3}] [expr {$cost / $peer}]]
    }
}
done
