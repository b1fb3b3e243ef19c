# The tests that every version of Python must pass.
source [file dirname [info script]]/totals.tcl

set parked $root/tests/programs/python/parked.py
set busy $root/tests/programs/python/busy.py

# Attaches to parked.py for a moment. Returns what that says of its threads, and leaves it running as ::parkedJob.
proc recordParked {python} {
    set ::parkedJob [spawn $python $::parked]
    set own [json::json2dict [expect $::parkedJob out {^(\[.*\])$}]]
    set monitor [spawn $::pleat attach -o parked.pleat --duration 0.7 [pidOf $::parkedJob]]
    finish $monitor
    return $own
}

# The different stacks of Python functions in which threads of that recording wait for a lock.
proc parkedStacks {} {
    foreach path [dict keys [totalsBy parked.pleat sync_wait Procedure]] {
        if {[string match *.py [lindex $path 0]]} {lappend functions [lindex $path 1]}
    }
    set stacks [lmap line [split [exec $::pleat report parked.pleat --format folded --activity waiting] \n] {
        lmap name [split [regsub { \d+$} $line {}] {;}] {if {$name in $functions} {set name} else continue}
    }]
    lsort -unique [lsearch -all -inline -not $stacks {}]
}

proc recordBusy {python function} {
    set outcome [run $::pleat run -o busy.pleat -- $python $::busy $function]
    if {[dict get $outcome status] != 0} {error [dict get $outcome err]}
    return [dict get $outcome out]
}

proc inclusiveIsNear {expected} {
    set report [report busy.pleat]
    lmap {path seconds} $expected {near [total $report cpu_inclusive {*}$path] $seconds 0.2}
}

proc pythonTests {label python} {
    test parked-$label "$label: waiting threads have the functions and lines that Python itself gives" -body {
        set own [recordParked $python]
        set stacks [lsort -unique [lmap thread $own {list {*}[dict get $thread names]}]]
        set lines [lsort -unique [lmap thread $own {dict get $thread line}]]
        set seen [list [parkedStacks] [lsort [dict keys [totalsByLine parked.pleat sync_wait parked.py]]]]
        expr {$seen eq [list $stacks $lines] ? "ok" : "$seen\nis not\n$stacks $lines"}
    } -cleanup {finish $::parkedJob} -result ok

    test lines-$label "$label: lines have the processor time that the program measured" -body {
        set own [recordBusy $python two_lines_in_thread]
        set seen [totalsByLine busy.pleat cpu busy.py]
        lmap {line seconds} $own {expr {abs([dict get $seen $line] - $seconds) < 0.2 ? "ok" : "$seen is not $own"}}
    } -result {ok ok}

    test files-$label "$label: files of one name stay apart" -body {
        recordBusy $python files_of_one_name
        inclusiveIsNear {{shop/views.py index} 0.6 {blog/views.py index} 0.3}
    } -result {ok ok}

    test interpreters-$label "$label: a second interpreter's functions are called by the first's" -body {
        recordBusy $python second_interpreter
        list {*}[inclusiveIsNear {{tools/inner.py crunch} 0.6}] \
            [regexp -line {;second_interpreter;.*;crunch;} [exec $::pleat report busy.pleat --format folded]]
    } -result {ok 1}

    test generated-$label "$label: a function that takes a freed one's place has its own name" -body {
        recordBusy $python generated
        inclusiveIsNear {{<string> left} 0.6 {<string> rite} 0.3}
    } -result {ok ok}

    test too-deep-$label "$label: a recursion too deep to read keeps its inner functions, and says so" -body {
        recordBusy $python too_deep
        list [regexp {;\(unread Python frames\);.*;bottom;} [exec $::pleat report busy.pleat --format folded]] \
            [regexp {laid out} [dict get [report busy.pleat] notices]] \
            [dict get [histogram [report busy.pleat] cpu_inclusive <Machine,Process,Procedure/busy.py/too_deep>] partial]
    } -result {1 0 true}

    test lambdas-$label "$label: two lambdas of one function stay apart" -body {
        recordBusy $python lambdas
        llength [lsort -unique [regexp -all -inline {<lambda> at line \d+} [exec $::pleat report busy.pleat --format folded]]]
    } -result 2

    test deep-$label "$label: a deep recursion keeps its callers" -body {
        recordBusy $python deep
        inclusiveIsNear {{busy.py deep} 0.6 {<string> bottom} 0.6}
    } -result {ok ok}
}
