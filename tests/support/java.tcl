# The tests of Java's stacks, for any JDK.
source [file dirname [info script]]/harness.tcl

set deny [program container.c]
set cartLibrary [program java/shop/cart.c -shared -fPIC]

# Compiles the programs in tests/programs/java, and returns the command that runs them.
proc javaOf {jdk} {
    set classes $::scratch/classes[incr ::jdkCount]
    exec $jdk/bin/javac -d $classes {*}[glob -directory $::root/tests/programs/java *.java shop/*.java] 2>@ stderr
    list $jdk/bin/java -cp $classes
}

# A dict of seconds by stack, which is a list of names from the outermost.
proc stacksOf {recording {activity cpu}} {
    set stacks {}
    foreach line [split [exec $::pleat report $recording --format folded --activity $activity] \n] {
        regexp {^(.*) (\d+)$} $line - names microseconds
        dict incr stacks [split $names {;}] $microseconds
    }
    dict map {stack microseconds} $stacks {expr {$microseconds / 1e6}}
}

# Of the stacks that match this when their names are joined by semicolons.
proc secondsIn {stacks pattern} {
    set sum 0.0
    dict for {stack seconds} $stacks {
        if {[regexp -- $pattern [join $stack {;}]]} {set sum [expr {$sum + $seconds}]}
    }
    return $sum
}

proc atLeast {least part whole} {expr {$part >= $least * $whole && $whole > 0 ? "ok" : "only $part s of $whole"}}

# Whether that share of the sampled time has a stack which reaches its thread's start.
proc isWhole {stacks least} {
    set sampled [expr {[secondsIn $stacks {}] - [secondsIn $stacks {^\((not sampled|exit)\)$}]}]
    atLeast $least [secondsIn $stacks {^[^;(]+;(start_thread|__libc_start_main)}] $sampled
}

# Whether the time that a program has counted lies within twice the error of an estimate, and 5%.
proc agrees {report seconds args} {
    set entry [histogram $report cpu_inclusive <Machine,Process,Procedure/[join $args /]>]
    dict with entry {near $total $seconds [expr {0.05 + 2 * $error / $seconds}]}
}

proc atLine {recording metric line} {
    set report [json::json2dict [exec $::pleat report $recording --format json --metric $metric@Source/$line]]
    dict get [lindex [dict get $report histograms] 0] total
}

# A dict of the seconds that a program has counted.
proc tallies {output} {
    concat {*}[lmap {- name seconds} [regexp -all -inline -line {^time (\S+) (\S+)$} $output] {list $name $seconds}]
}

# Attaches to Cart once its threads wait, and returns its output.
proc measureCart {java recording args} {
    set cart [spawn {*}$java shop.Cart $::cartLibrary]
    expect $cart out ready
    set monitor [spawn {*}$args $::pleat attach --no-gui -o $recording [pidOf $cart]]
    expect $monitor err measuring
    say $cart go
    set output [dict get [finish $cart] out]
    finish $monitor
    return $output
}

# The waiting stacks that the JVM has printed and pleat lacks. The JVM hides some of its methods.
proc missingStacks {recording output} {
    set methods {{stack} {lsearch -all -inline -regexp $stack {^(?!.*\$\$Lambda|.*Thread.runWith)[a-z]+\.\S+$}}}
    set sampled [lmap stack [dict keys [stacksOf $recording all]] {apply $methods $stack}]
    set printed [lmap {- stack} [regexp -all -inline -line {^stack (.*)$} $output] {apply $methods [split $stack]}]
    if {[llength $printed] != 4} {error "Cart has not printed its stacks: $output"}
    lmap stack $printed {expr {$stack in $sampled ? [continue] : $stack}}
}

# `launcher` goes before pleat, and may deny it perf events.
proc testCart {name java launcher} {
    set ::output [measureCart $java cart.pleat {*}$launcher]
    set ::stacks [stacksOf cart.pleat]

    test times-$name "$name: after an attach, methods have the time that they measured themselves" -body {
        set report [report cart.pleat]
        lmap {method seconds} [tallies $::output] {agrees $report $seconds shop.Cart $method}
    } -result {ok ok ok ok}

    test whole-$name "$name: stacks reach their thread's start, also from prologues, epilogues and stubs" -body {
        isWhole $::stacks 0.99
    } -result ok

    test native-$name "$name: native frames lie between the methods that call them and that they call" -body {
        atLeast 0.9 [secondsIn $::stacks {Cart.exchange;shop.Cart.convert;Java_shop_Cart_convert;ask_rate;.*Cart.rate$}] \
            [secondsIn $::stacks Cart.exchange]
    } -result ok

    test lambdas-$name "$name: a lambda's class has no address in its name" -body {
        list [expr {[secondsIn $::stacks {Cart.spend;shop.Cart\$\$Lambda.call;shop.Cart.total;shop.Cart.price$}] > 0}] \
            [secondsIn $::stacks {Lambda[^;]*0x}]
    } -result {1 0.0}

    test blocked-$name "$name: threads that wait in a socket, JNI, a monitor and a sleep have the JVM's own stacks" -body {
        missingStacks cart.pleat $::output
    } -result {}

    test waits-$name "$name: those that do not sleep wait at the lines that the JVM gives" -body {
        set lines [lrange [lmap {- line} [regexp -all -inline -line {^line (\d+)$} $::output] {set line}] 0 2]
        lmap metric {io_wait io_wait sync_wait} line $lines {
            atLeast 0.9 [atLine cart.pleat $metric Cart.java/$line] [tcl::mathop::+ {*}[dict values [tallies $::output]]]
        }
    } -result {ok ok ok}
}

proc testJdk {name jdk} {
    set ::java [javaOf $jdk]

    test methods-$name "$name: a JVM started with no flag shows Svc.hotHash below its thread's first method" -body {
        run $::pleat run --no-gui --consult -o svc.pleat --metric sync_wait@Procedure/Svc -- {*}$::java Svc 3
        set stacks [stacksOf svc.pleat]
        atLeast 0.5 [secondsIn $stacks {;java.lang.Thread.run;.*;Svc.hotHash}] [secondsIn $stacks {}]
    } -result ok

    test idle-$name "$name: only the user's threads wait, and the finding names the user's method" -body {
        set report [report svc.pleat]
        set finding [lindex [dict get $report findings] 0]
        list [atLeast 0.9 [total $report sync_wait Svc] [total $report sync_wait]] \
            [dict get $finding hypothesis] {*}[dict get $finding focus Procedure]
    } -result {ok sync_wait Svc slowBackend}

    test line-$name "$name: the hottest line is that of hotHash's loop" -body {
        atLeast 0.8 [atLine svc.pleat cpu Svc.java/11] [secondsIn [stacksOf svc.pleat] Svc.hotHash]
    } -result ok

    testCart $name $::java {}
    testCart $name-timers $::java $::deny

    test unloading-$name "$name: a class that lies where an unloaded one was has its own time" -body {
        set output [dict get [run $::pleat run --no-gui -o reload.pleat -- {*}$::java Reloader] out]
        set report [report reload.pleat]
        set verdicts [lmap {class seconds} [tallies $output] {agrees $report $seconds $class applyAsLong}]
        list [lsort -unique $verdicts] [llength $verdicts] [regexp {unloaded [1-9]} $output]
    } -result {ok 8 1}

    test harm-$name "$name: faults, safepoints and waits work as ever, through attaches with and without perf events" -body {
        set hazards [spawn {*}$::java Hazards]
        expect $hazards out ready
        for {set round 0} {$round < [rounds 1]} {incr round} {
            foreach launcher [list {} $::deny] {
                set result [run {*}$launcher $::pleat attach --no-gui -o harm.pleat --duration 1 [pidOf $hazards]]
                if {[secondsIn [stacksOf harm.pleat] Hazards.faults] == 0} {error "nothing was measured: $result"}
            }
        }
        finish $hazards
    } -result [list status 0 out "ready\nsame\nsame\nsame\n" err ""]
}
