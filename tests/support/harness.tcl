# What every end-to-end test and benchmark starts from: a scratch folder, processes, and pleat's reports.
package require json
encoding system utf-8

set ::root [file normalize [file join [file dirname [info script]] .. ..]]
set ::build [expr {[info exists env(PLEAT_BUILD)] ? $env(PLEAT_BUILD) : "$::root/build"}]
set ::pleat $::build/bin/pleat
set ::scratch [exec mktemp -d -t pleat-test.XXXXXX]
file attributes $::scratch -permissions 0777
cd $::scratch

# Put before a command, this runs it without root. That user may have no way into the checkout, and then gets a copy.
set ::asUser [expr {[exec id -u] == 0 ? {setpriv --reuid=65534 --regid=65534 --clear-groups} : ""}]
if {[catch {exec {*}$::asUser test -x $::pleat}]} {
    file mkdir built
    exec cp -RL {*}[glob -directory $::build bin lib libexec share] built
    set ::pleat $::scratch/built/bin/pleat
}
unset -nocomplain env(DISPLAY) env(WAYLAND_DISPLAY) env(PLEAT_RUN)

package require tcltest
tcltest::configure -tmpdir $::scratch/tcltest {*}[expr {[string match -* $argv] ? $argv : ""}]
namespace import tcltest::test

proc readFile {path} {
    set channel [open $path]
    fconfigure $channel -encoding utf-8
    try {read $channel} finally {close $channel}
}

proc writeFile {path text} {
    set channel [open $path w]
    fconfigure $channel -encoding utf-8 -translation lf
    try {puts -nonewline $channel $text} finally {close $channel}
    return [file normalize $path]
}

# Builds a file of tests/programs into the scratch folder and returns the executable.
proc program {name args} {
    set compiler [dict get {.c gcc .cpp g++ .f90 gfortran} [file extension $name]]
    set executable $::scratch/[file rootname [file tail $name]]
    exec $compiler -O2 -pthread $::root/tests/programs/$name -o $executable {*}$args 2>@ stderr
    return $executable
}

# Starts a command and returns a job, whose output gathers while a test waits.
proc spawn {args} {
    set job ::job[incr ::jobCount]
    lassign [chan pipe] errors errorsEnd
    set channel [open |[list {*}$args 2>@ $errorsEnd] r+]
    close $errorsEnd
    array set $job [list channel $channel pid [pid $channel] out "" err "" open 2]
    foreach {source stream} [list $channel out $errors err] {
        fconfigure $source -blocking 0 -encoding utf-8 -buffering none
        fileevent $source readable [list Gather $job $source $stream]
    }
    set ::jobs($job) $errors
    return $job
}

proc Gather {job source stream} {
    append ${job}($stream) [read $source]
    if {[eof $source]} {
        fileevent $source readable {}
        incr ${job}(open) -1
    }
}

proc pidOf {job} {set ${job}(pid)}
# In one write, since a program may end before a second.
proc say {job line} {puts -nonewline [set ${job}(channel)] $line\n}
proc signal {job name} {exec kill -$name [pidOf $job]}

proc Await {job what script} {
    set timer [after 120000 [list set ${job}(late) 1]]
    while {![uplevel 1 $script]} {
        if {[info exists ${job}(late)] || [set ${job}(open)] == 0} {
            after cancel $timer
            error "waited in vain for $what\nstdout: [set ${job}(out)]\nstderr: [set ${job}(err)]"
        }
        vwait $job
    }
    after cancel $timer
}

# Waits until the job's stream (out or err) matches, and returns the match's last group.
proc expect {job stream pattern} {
    Await $job $pattern {llength [set match [regexp -inline -line -- $pattern [set ${job}($stream)]]]}
    return [lindex $match end]
}

# Closes the job's input and waits for its end. Returns a dict: status (128 + N for signal N), out and err.
proc finish {job} {
    set channel [set ${job}(channel)]
    chan close $channel write
    Await $job "the end" {expr {[set ${job}(open)] == 0}}
    close $::jobs($job)
    unset ::jobs($job)
    fconfigure $channel -blocking 1
    set status 0
    try {close $channel} trap CHILDSTATUS {- options} {
        set status [lindex [dict get $options -errorcode] 2]
    } trap CHILDKILLED {- options} {
        set name [string range [lindex [dict get $options -errorcode] 2] 3 end]
        set status [expr {128 + [exec bash -c "kill -l $name"]}]
    }
    return [dict create status $status out [set ${job}(out)] err [set ${job}(err)]]
}

proc run {args} {finish [spawn {*}$args]}

# Lets time pass, while the jobs' output goes on gathering.
proc pause {milliseconds} {
    after $milliseconds {set ::paused 1}
    vwait ::paused
}

# Waits until the script returns true, for what gives no event to wait on.
proc eventually {script} {
    for {set deadline [expr {[clock seconds] + 60}]} {![uplevel 1 $script]} {pause 20} {
        if {[clock seconds] > $deadline} {error "waited in vain for: $script"}
    }
}

# The ids of the processes that a process's first thread has started, oldest first.
proc childrenOf {pid} {list {*}[readFile /proc/$pid/task/$pid/children]}

# What probes leave in a process: executable mappings that are no file's, and shared memory.
proc foreignMappings {pid} {regexp -all -inline -line {^.*(?: r-xp 00000000 00:00 0 *|rw-s.*)$} [readFile /proc/$pid/maps]}

# How often a test with random moments repeats.
proc rounds {usually} {expr {[info exists ::env(PLEAT_ROUNDS)] ? $::env(PLEAT_ROUNDS) : $usually}}

proc report {recording} {json::json2dict [exec $::pleat report $recording --format json]}

# The report's entry for a metric and a full resource name.
proc histogram {report metric resource} {
    foreach entry [dict get $report histograms] {
        if {[dict get $entry metric] eq $metric && [dict get $entry resource] eq $resource} {return $entry}
    }
    error "the report has no $metric for $resource"
}

# The whole program's total, for a procedure if one is named.
proc total {report metric args} {
    foreach entry [dict get $report histograms] {
        set focus [dict get $entry focus]
        if {[dict get $entry metric] eq $metric && [dict get $focus Machine] eq "" && [dict get $focus Process] eq ""
            && [list {*}[dict get $focus Procedure]] eq $args} {
            return [dict get $entry total]
        }
    }
    error "the report has no $metric for Procedure/[join $args /]"
}

# "ok", or else the figures, so that a failed test shows them.
proc near {value expected fraction} {
    expr {abs($value - $expected) <= $fraction * abs($expected) ? "ok" : "$value is not within $fraction of $expected"}
}

# The same for a timer. The program has read its own clock just inside and just outside the calls, so the true time
# lies between the two however often it was descheduled. On an idle machine they are the same.
proc timerAgrees {value inside outside} {
    expr {0.98 * $inside <= $value && $value <= 1.02 * $outside ? "ok" : "$value is not within 2% of $inside to $outside"}
}

# Ends a script that cannot run here. ctest lists it as skipped, and not as passed.
proc skipScript {reason} {
    puts "Skipped: $reason."
    cd /
    file delete -force $::scratch
    exit 77
}

# Skips the script where the kernel denies perf events to ordinary users.
proc needPerfEvents {} {
    if {[catch {exec {*}$::asUser [program sampling/perf_event.c]}]} {skipScript "perf events are denied here"}
}

# The last line of every script. A skipped test fails it, unless tests were picked by name.
proc done {} {
    foreach job [array names ::jobs] {catch {signal $job KILL}}
    set bad $tcltest::numTests(Failed)
    if {[tcltest::configure -match] eq "*"} {incr bad $tcltest::numTests(Skipped)}
    # tcltest would list each file that is still there.
    file delete -force {*}[glob -nocomplain -directory $::scratch *]
    if {$tcltest::numTests(Total) > 0} {tcltest::cleanupTests}
    cd /
    file delete -force $::scratch
    exit [expr {$bad > 0}]
}
