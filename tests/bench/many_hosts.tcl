# What daemon connections cost the frontend. The daemons are real, over TLS, but their numbers are synthetic.
source [file dirname [info script]]/hosts/synthetic.tcl

puts "Each host sends 100 histograms at 10 Hz, and the run is recorded."
foreach hosts {10 100 1000} {
    set job [syntheticRun $hosts 100]
    after 2000
    puts [format "%5d hosts: %5.1f%% of a core, %4.0f MB" $hosts [expr {100 * [coresUsed [pidOf $job] 4]}] \
        [expr {[heapBytes [pidOf $job]] / 1e6}]]
    finish $job
}
puts "Target: under 25% at 1,000 hosts."
done
