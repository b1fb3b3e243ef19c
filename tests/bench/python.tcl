# What default monitoring costs a Python program, beside py-spy from conda-forge where there is micromamba.
source [file join [file dirname [info script]] .. support harness.tcl]

proc figure {what args} {puts [format "%-46s %-12s %-12s %s" $what {*}$args]}

set monitor [list $pleat run --no-gui -o bench.pleat --]
set ways [dict create alone {} perf $monitor denied [list [program container.c] {*}$monitor]]
set spy $build/long/py-spy/bin/py-spy
if {![file exists $spy] && [auto_execok micromamba] ne ""} {
    exec micromamba create --quiet -y -p $build/long/py-spy -c conda-forge py-spy >@ stdout 2>@ stderr
}
if {[file exists $spy]} {
    dict set ways spy [list $spy record -f raw -o spy.txt --]
    dict set ways native [list $spy record --native -f raw -o spy.txt --]
}

# The program's own time under each, best of seven rounds in turn.
set depths {3 60}
for {set round 0} {$round < [rounds 7]} {incr round} {
    foreach depth $depths {
        dict for {way launcher} $ways {
            set outcome [run {*}$launcher /usr/bin/python3 $root/tests/programs/python/steady.py $depth]
            lappend times($way,$depth) [regexp -inline -line {^[\d.]+$} [dict get $outcome out]]
        }
    }
}
proc slowdowns {way} {
    lmap depth $::depths {
        if {![info exists ::times($way,$depth)]} {return {"no py-spy" ""}}
        set best [tcl::mathfunc::min {*}$::times($way,$depth)]
        format "%.2f%%" [expr {100 * ($best / [tcl::mathfunc::min {*}$::times(alone,$depth)] - 1)}]
    }
}
figure "" {*}[lmap depth $depths {string cat $depth " deep"}] target
figure "Slowdown with perf events" {*}[slowdowns perf] "at most 1%"
figure "Slowdown with perf events denied" {*}[slowdowns denied] "at most 3%"
figure "Slowdown under py-spy record" {*}[slowdowns spy] peer
figure "Slowdown under py-spy record --native" {*}[slowdowns native] peer

done
