# What default monitoring costs a CPU-bound program, beside perf; and what many threads cost.
source [file join [file dirname [info script]] .. support harness.tcl]

proc figure {what value target} {puts [format "%-58s %-24s %s" $what $value $target]}

set steady [program sampling/steady.c]
set deny [program container.c]
set monitor [list $pleat run --no-gui -o bench.pleat --]

# The program's own time under each, best of five rounds in turn.
set ways [dict create alone {} perf $monitor denied [list $deny {*}$monitor] \
              peer {perf record -q -F 999 --call-graph dwarf -o perf.data --}]
for {set round 0} {$round < 5} {incr round} {
    dict for {way launcher} $ways {lappend times($way) [dict get [run {*}$launcher $steady] out]}
}
proc slowdown {way} {
    format "%.2f%%" [expr {100 * ([tcl::mathfunc::min {*}$::times($way)] / [tcl::mathfunc::min {*}$::times(alone)] - 1)}]
}
figure "" figure target
figure "Slowdown with perf events" [slowdown perf] "at most 1%"
figure "Slowdown with perf events denied" [slowdown denied] "at most 3%"
figure "Slowdown under perf record --call-graph dwarf at 999 Hz" [slowdown peer] peer

# Of one core, in the middle of a run.
foreach sleepers {0 1000} {
    run $deny {*}$monitor $steady $sleepers 1500
    set values [dict get [histogram [report bench.pleat] observed_cost <Machine,Process,Procedure>] values]
    set middle [lindex [lsort -real [lsearch -all -inline -not $values null]] [expr {[llength $values] / 2}]]
    figure "pleatd's share of a core, with $sleepers sleeping threads" [format "%.1f%%" [expr {100 * $middle}]] ""
}

done
