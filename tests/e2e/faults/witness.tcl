# A program that checks and counts for itself, and a search for whatever a run has left behind.
# The cluster's namespaces make every process and socket in sight this script's own.
source [file dirname [info script]]/../../support/cluster.tcl

program probes/busy.c -DREST_US=10000
file mkdir temporary work
set env(TMPDIR) $::scratch/temporary
exec mount -t tmpfs tmpfs /dev/shm
cd work

# ---- The witness

# busy.c talks over a socket, and a shell reports its status there, so both arrive whatever becomes of pleat.
# The shell first writes to the standard error that it was given, which must not kill it.
proc witnessCommand {} {
    list bash -c {exec <>/dev/tcp/10.0.0.1/$1 >&0; "$0" tolerant; s=$?; echo >&2; echo "status $s"; exit $s} \
        $::scratch/busy [lindex [fconfigure $::witnessListener -sockname] 2]
}

set witnessListener [socket -myaddr 10.0.0.1 -server {apply {{channel host port} {
    array set ::witness [list channel $channel]
    fconfigure $channel -blocking 0 -buffering none -translation lf
    fileevent $channel readable [list Gather ::witness $channel out]
    if {$::witness(dismissed)} {chan close $channel write}
}}} 0]

# `calls` lists the times at which it has called `counted`.
proc awaitNewWitness {} {
    catch {close $::witness(channel)}
    array set ::witness {channel "" out "" err "" open 1 dismissed 0 calls {}}
}

proc witnessHasBegun {} {expr {$::witness(channel) ne ""}}

proc makeCall {} {
    expect ::witness out ready
    say ::witness 1
    expect ::witness out "^made [expr {[llength $::witness(calls)] + 1}]\n"
    lappend ::witness(calls) [clock milliseconds]
}

proc keepCalling {milliseconds} {
    for {set end [expr {[clock milliseconds] + $milliseconds}]} {[clock milliseconds] <= $end} {pause 20} makeCall
}

proc dismissWitness {} {
    if {!$::witness(dismissed) && [witnessHasBegun]} {catch {chan close $::witness(channel) write}}
    set ::witness(dismissed) 1
}

# Waits for its end, and returns its last words, such as "unharmed status 0".
proc testimony {} {
    dismissWitness
    Await ::witness "the program's end" {expr {$::witness(open) == 0}}
    join [regsub -all -line {^(ready|made \d+)$} $::witness(out) ""]
}

# ---- Processes and other traces

# A dict from the id of each living process to its name and its parent's name, oldest first.
proc processes {} {
    foreach folder [glob /proc/\[0-9\]*] {
        if {[catch {readFile $folder/stat} line] || ![regexp {^(\d+) \((.*)\) ([^ZX]) (\d+)} $line -> pid name - parent]} continue
        set names($pid) $name
        lappend found [list $pid $parent [lindex [string range $line [string last ) $line]+1 end] 19]]
    }
    concat {*}[lmap process [lsort -integer -index 2 [lsort -integer -index 0 $found]] {
        lassign $process pid parent
        list $pid [list $names($pid) [expr {[info exists names($parent)] ? $names($parent) : ""}]]
    }]
}

# The oldest process whose name and parent's name match, or nothing.
proc processLike {pattern} {lindex [dict keys [dict filter [processes] value $pattern]] 0}

proc Traces {} {
    set traces [lmap {pid names} [processes] {list process $pid [lindex $names 0]}]
    foreach holder [list self {*}[dict values [array get ::hostHolder]]] {
        lappend traces {*}[regexp -all -inline -line {[@/]\S+$} [readFile /proc/$holder/net/unix]]
    }
    concat $traces [glob -nocomplain /dev/shm/* $::env(TMPDIR)/* *]
}

# What exists now does not count as left over.
proc noteTraces {} {set ::usualTraces [Traces]}

# The processes, sockets, shared memory and files that are still there after some seconds, apart from the named files.
proc leftOver {args} {
    for {set deadline [expr {[clock seconds] + 15}]} 1 {pause 10} {
        set left [lmap trace [Traces] {if {$trace in $::usualTraces || $trace in $args} continue; set trace}]
        if {$left eq "" || [clock seconds] > $deadline} {return $left}
    }
}

proc Strays {} {
    lmap {pid names} [processes] {if {[list process $pid [lindex $names 0]] in $::usualTraces} continue; set pid}
}

proc describeStrays {} {
    catch {exec ps -L -o pid,tid,ppid,stat,wchan:24,comm -p [join [list [pid] {*}[Strays]] ,]} listing
    return $listing
}

proc killStrays {} {foreach pid [Strays] {catch {exec kill -KILL $pid}}}

# ---- Runs

# A run that counts the witness's calls into that recording. `prefix` goes before pleat.
proc startCounting {prefix recording args} {
    awaitNewWitness
    spawn {*}$::plainly {*}$prefix pleat run -o $recording --count counted {*}$args -- {*}[witnessCommand]
}

# "exact" if the recording has every call that the witness has made, "marked" if it says that it may not.
proc verdictOn {recording} {
    set report [report $recording]
    set entry [histogram $report procedure_calls <Machine,Process,Procedure/counted>]
    if {[dict get $entry partial] || [string match "*had not ended*" [dict get $report notices]]} {return marked}
    set calls [llength $::witness(calls)]
    expr {[dict get $entry total] == $calls ? "exact" : "[dict get $entry total] of $calls calls"}
}

proc require {condition complaint} {
    if {![uplevel 1 [list expr $condition]]} {error [uplevel 1 [list subst $complaint]]}
}
