# What default monitoring costs a Java program, beside the JVM's own flight recorder.
source [file join [file dirname [info script]] .. support java.tcl]

proc figure {what value target} {puts [format "%-66s %-12s %s" $what $value $target]}

set java [javaOf [lindex [glob /usr/lib/jvm/java-17-openjdk-*] 0]]
set monitor [list $pleat run --no-gui -o bench.pleat --]
set ways [dict create alone $java perf [concat $monitor $java] denied [concat $deny $monitor $java] \
              peer [concat $java -Xlog:jfr+startup=off -XX:StartFlightRecording=settings=profile]]

figure "" figure target
foreach {what program} {"A loop below 100 frames" {Steady 100} "A server with its clients" {Server 10000}} {
    # The program's own time under each, best of five rounds in turn.
    array unset times
    for {set round 0} {$round < [rounds 5]} {incr round} {
        dict for {way command} $ways {lappend times($way) [dict get [run {*}$command {*}$program] out]}
    }
    foreach {way how target} {
        perf "with perf events" "at most 1%" denied "with perf events denied" "at most 3%" peer "under JFR" peer
    } {
        set ratio [expr {[tcl::mathfunc::min {*}$times($way)] / [tcl::mathfunc::min {*}$times(alone)]}]
        figure "$what: slowdown $how" [format "%.2f%%" [expr {100 * ($ratio - 1)}]] $target
    }
}

done
