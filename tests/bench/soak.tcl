# soak.tcl ?MINUTES?: threads, processes, probes, phases and visis come and go for 20 minutes. It fails unless the
# memory, descriptors and mappings of every part that stays, and the recording's size, are flat.
source [file dirname [info script]]/../support/visis.tcl
source $::root/tests/support/costs.tcl

set seconds [expr {60.0 * ([llength $argv] ? [lindex $argv 0] : 20)}]
set readings 30
expr {srand(1)}

proc pick {choices} {lindex $choices [expr {int(rand() * [llength $choices])}]}
proc elapsed {} {expr {([clock milliseconds] - $::began) / 1000.0}}

# ---- What comes and goes

proc changeProbes {} {
    set wanted [pick {
        {procedure_calls Procedure/work_inner} {wall_time Procedure/work_inner} {wall_time Procedure/libc.so.6/usleep}
        {procedure_calls Procedure/libc.so.6/malloc} {wall_time Procedure/libm.so.6/cos} {io_bytes Procedure/main}
    }]
    ask [list toggle {*}$wanted]
}

# A phase's histograms are kept for good, so new phases come only while the run warms up.
proc changePhase {} {
    if {[elapsed] < $::seconds / 4} {ask {Dg newphase "phase [llength [Dg phases]]"}}
    ask {Dg showphase [expr {int(rand() * [llength [Dg phases]])}]}
}

# Every other one is killed.
proc changeVisitor {} {
    if {[info exists ::visitor]} {
        signal $::visitor [pick {TERM KILL}]
        finish $::visitor
    }
    set ::visitor [spawn env PLEAT_RUN=[pidOf $::job] [file dirname $::pleat]/tclVisi \
        {*}[pick {timeplot barchart table heatmap flame phases {--no-gui watcher.tcl}}]]
}

# ---- What stays

proc takeReading {} {
    set line [format %5.0f [elapsed]]
    dict for {name pid} $::parts {
        set figures [list kB [expr {[heapBytes $pid] / 1024}] descriptors [llength [glob /proc/$pid/fd/*]] \
            mappings [regexp -all \n [readFile /proc/$pid/maps]]]
        dict for {unit figure} $figures {dict lappend ::history [list $name $unit] $figure}
        append line [format " %8d %3d %4d" {*}[dict values $figures]]
    }
    set size [expr {[tcl::mathop::+ {*}[lmap file [glob soak.pleat*] {file size $file}]] / 1024}]
    dict lappend ::history {recording kB} $size
    puts "$line [format %10d $size]"
}

proc mean {args} {expr {[tcl::mathop::+ {*}$args] / [llength $args]}}

# The first third of the run fills the tables. The last third is compared with the middle one: sizes by their peaks, and
# counts, which swing with the tasks that happen to be alive at a reading, by their means.
proc judge {} {
    set third [expr {$::readings / 3}]
    set grown {}
    dict for {what figures} $::history {
        set summary [expr {[lindex $what 1] eq "kB" ? "tcl::mathfunc::max" : "mean"}]
        set before [$summary {*}[lrange $figures $third end-$third]]
        set after [$summary {*}[lrange $figures end-[expr {$third - 1}] end]]
        set room [expr {[lindex $what 1] eq "kB" ? max(256, 0.05 * $before) : max(4, 0.25 * $before)}]
        if {$after > $before + $room} {lappend grown "$what from $before to $after"}
    }
    return $grown
}

writeFile watcher.tcl {
    foreach {metric resource} {cpu Process/* context_switches Process/*/* procedure_calls Process/*,Procedure/work_outer} {
        Dg start $metric $resource
    }
}

test soak "nothing grows" -body {
    startScreen
    set job [startVisi {
        if {[info commands wm] ne ""} {wm withdraw .}
        proc toggle {metric resource} {
            set running [Dg histograms $metric $resource]
            if {$running eq ""} {Dg start $metric $resource} else {Dg stop {*}[lindex $running 0]}
        }
    } run --visi workbench --visi watcher.tcl -o soak.pleat --sample-memory 0.1 --time work_outer -- \
        [program faults/churn.c]]
    set began [clock milliseconds]
    set parts [list pleat [pidOf $job] pleatd [childNamed [pidOf $job] */pleatd*] program [expect $job out {ready (\d+)}]]
    foreach {name script} {workbench workbench watcher watcher.tcl changer served.tcl} {
        lappend parts $name [childNamed [pidOf $job] *tclVisi*$script*]
    }

    puts "Private memory in kB, descriptors and mappings; the recording in kB."
    puts "    s[join [lmap name [dict keys $parts] {format %18s $name}] {}]  recording"
    for {set reading 1} {$reading <= $readings} {incr reading} {
        while {[elapsed] < $seconds * $reading / $readings} {
            changeProbes
            if {[incr step] % 10 == 0} {changeVisitor}
            if {$step % 20 == 0} {changePhase}
            pause 1000
        }
        takeReading
    }

    foreach name {workbench watcher} {exec kill [dict get $parts $name]}
    signal $visitor TERM
    finish $visitor
    set traces [endVisi $job]
    puts [expect $job out {started .*}]
    list $traces [judge]
} -result {{} {}}

done
