# Runs of tests/programs/paced.c on several hosts, and how their recordings compare with its own tallies.
source [file dirname [info script]]/../../support/cluster.tcl

set paced [program paced.c]
set counting {
    -o run.pleat --count step
    --metric procedure_calls@Machine/*,Procedure/step --metric procedure_calls@Machine/*,Procedure/burst
}

proc startPleat {args} {
    file delete go stop burst
    spawn {*}$::plainly pleat {*}$args
}

proc runPleat {args} {finish [startPleat {*}$args]}

proc awaitReady {job hosts} {foreach host $hosts {expect $job out "^$host ready"}}

# The input stays open to the end: MPICH's launcher dies of SIGPIPE if it passes on an end of file too late.
proc stopPrograms {job} {
    writeFile stop ""
    Await $job "the end" {expr {[set ${job}(open)] == 0}}
    finish $job
}

proc callsOn {report host procedure} {
    histogram $report procedure_calls "<Machine/$host,Process,Procedure/$procedure>"
}

proc allCalls {report} {histogram $report procedure_calls <Machine,Process,Procedure/step>}

# "exact" if the count for each of these hosts is the sum of its programs' own, and none is marked.
proc perHost {report output hosts} {
    foreach {- host steps} [regexp -all -inline -line {^(\S+) steps (\d+)$} $output] {incr tally($host) $steps}
    foreach host $hosts {
        set counted [callsOn $report $host step]
        if {[dict get $counted total] != $tally($host) || [dict get $counted partial]} {
            return "$host made $tally($host) calls: $counted"
        }
    }
    return exact
}

proc stepsIn {output} {
    tcl::mathop::+ {*}[lmap {- steps} [regexp -all -inline -line {^\S+ steps (\d+)$} $output] {set steps}]
}

proc inSum {report output} {
    set counted [allCalls $report]
    if {[dict get $counted total] == [stepsIn $output] && ![dict get $counted partial]} {return exact}
    return "[stepsIn $output] calls were made: $counted"
}

# "together" if the fullest buckets of burst() are the same or neighbours on all hosts.
proc bursts {report hosts} {
    set peaks [lmap host $hosts {
        lindex [lsort -indices -real [string map {null 0} [dict get [callsOn $report $host burst] values]]] end
    }]
    expr {[tcl::mathfunc::max {*}$peaks] - [tcl::mathfunc::min {*}$peaks] <= 1 ? "together" : $peaks}
}

# Options for a visi that prints each bucket as it closes, and whether the first histogram is partial.
set watching [list --visi [writeFile watch.tcl {
    proc DgDataCallback {first last} {
        puts "bucket $last partial [Dg partial 0 0]"
        flush stdout
    }
}]]

proc lastBucket {job} {lrange [regexp -all -inline -line {^bucket (\d+) partial (\d)} [set ${job}(out)]] end-1 end}

# Waits until that visi has had this many more buckets, and returns whether the last was partial.
proc awaitBuckets {job count} {
    expect $job out {^bucket \d+ partial \d}
    set wanted [expr {[lindex [lastBucket $job] 0] + $count}]
    Await $job "bucket $wanted" {expr {[lindex [lastBucket $job] 0] >= $wanted}}
    lindex [lastBucket $job] 1
}

proc listening {args} {regexp -all LISTEN [exec {*}$args ss --listening --tcp --numeric]}
