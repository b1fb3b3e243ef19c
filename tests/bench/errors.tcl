# How often the 95% intervals of real runs hold the true shares, on a quiet host and on a crowded one.
source [file dirname [info script]]/../support/harness.tcl

set load [program sampling/light_load.c]
set deny [program container.c]
set shares {a 0.6 b 0.3 c 0.1}

# They sleep most of the time, so several can run at once.
proc coverage {launcher runs atOnce} {
    lassign {0 0 0 0} held all relative used
    for {set done 0} {$done < $runs} {incr done $atOnce} {
        set jobs {}
        for {set n 0} {$n < $atOnce} {incr n} {
            file delete $n.pleat
            dict set jobs $n.pleat [spawn {*}$launcher $::pleat run --no-gui -o $n.pleat -- $::load 4000]
        }
        dict for {file job} $jobs {finish $job}
        foreach file [dict keys $jobs] {
            set report [report $file]
            set found [dict map {name share} $::shares {
                try {histogram $report cpu <Machine,Process,Procedure/$name>} on error {} {list total 0 error 0}
            }]
            set whole [tcl::mathop::+ {*}[lmap entry [dict values $found] {dict get $entry total}]]
            dict for {name entry} $found {
                incr all
                incr held [expr {abs([dict get $entry total] - [dict get $::shares $name] * $whole) <= [dict get $entry error]}]
            }
            set relative [expr {$relative + [dict get $found a error] / $whole / $runs}]
            set used [expr {$used + [dict get $found a total] / $whole / $runs}]
        }
    }
    format "%d of %d hold (%.1f%%); the 60%% share is %.1f ± %.0f%% on average" $held $all [expr {100.0 * $held / $all}] \
        [expr {100 * $used}] [expr {100 * $relative}]
}

set runs [rounds 60]
puts "lightly loaded: [coverage {} $runs 4]"
puts "without perf events: [coverage [list $deny] $runs 4]"
set crowd [lmap - [lrepeat [expr {2 * [exec nproc]}] {}] {spawn sh -c {while :; do :; done}}]
puts "beside two busy processes for each processor: [coverage {} $runs 4]"
foreach job $crowd {
    signal $job TERM
    finish $job
}
done
