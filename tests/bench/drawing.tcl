# Many noisy curves beside the plain canvas and BLT, and a large heat map taking live buckets.
# Each time runs until the X server has drawn.
source [file join [file dirname [info script]] .. support visis.tcl]
source $::root/tests/support/costs.tcl

set source "#include <stdlib.h>\n#include <unistd.h>\nvolatile int work;\n"
for {set index 0} {$index < 1000} {incr index} {
    append source "void noisy$index\(void) { work += $index; }\n"
    lappend functions noisy$index
}
append source "void (*all\[\])(void) = {[join $functions ,]};
    int main(void) { for (;; usleep(20000)) for (int i = 0; i < 1000; ++i) for (int n = rand() % 100; n > 0; --n) all\[i\](); }"
exec gcc [writeFile noisy.c $source] -o noisy

startScreen 1400x1200
set job [startVisi {
    package require pleat
    proc milliseconds {script} {
        set start [clock microseconds]
        uplevel 1 $script
        update idletasks
        winfo pointerxy .
        expr {([clock microseconds] - $start) / 1000.0}
    }
    proc best {script {tries 50}} {
        lindex [lsort -real [lmap - [lrepeat $tries {}] {update; milliseconds $script}]] 0
    }
    oo::class create Timed {method Update {} {lappend ::times [milliseconds next]}}
} run -o noisy.pleat --bin-width 0.02 --bins 1200 --duration 22 --count noisy* -- timeout 22.5 ./noisy]

until {[Dg lastbucket] >= 980}
ask {
    pack [pleat::heatmap .map -width 1200 -height 1086 -interval 0 -from 0 -to 22]
    oo::objdefine .map mixin Timed
}
until {[Dg lastbucket] >= 1000}
set window [ask pid]
set before [list [cpuSeconds $window] [ask {Dg lastbucket}]]
until {[Dg state] eq "ended"}
puts [format "heat map: taking in and drawing a bucket costs the visi %.1f ms of CPU" \
    [expr {1000 * ([cpuSeconds $window] - [lindex $before 0]) / ([ask {Dg lastbucket}] - [lindex $before 1])}]]
set times [lsort -real [ask {lrange $times 1 end}]]
puts [format "heat map of %d rows and over 1000 buckets: a new bucket takes %.1f ms, median of %d (target 16 ms); all of it %.0f ms" \
    [ask {llength [.map rows]}] [lindex $times [expr {[llength $times] / 2}]] [llength $times] [ask {best {.map redraw} 10}]]

ask {
    destroy .map
    set curves [lrange [Dg histograms] 0 99]
    pack [pleat::plot .plot -histograms $curves -width 1000 -height 500 -from 0 -to 20]
    set withLegend [best {.plot redraw}]
    .plot configure -legend 0
    set ours [best {.plot redraw}]
    destroy .plot

    lassign [Dg range $curves 0 999] - high
    set series [lmap curve $curves {lmap value [Dg values {*}$curve 0 999] {expr {$value eq "" ? 0 : $value}}}]
    set lines [lmap values $series {
        set x -1
        concat {*}[lmap value $values {list [incr x] [expr {400 - 400 * $value / $high}]}]
    }]
    pack [canvas .canvas -width 1000 -height 500]
    set plain [best {.canvas delete all; foreach line $::lines {.canvas create line $line}} 3]
    destroy .canvas

    package require BLT
    pack [blt::graph .graph -width 1000 -height 500]
    .graph legend configure -hide 1
    foreach line $lines {.graph element create e[incr element] -data $line -symbol none}
    set blt [best {.graph axis configure x -max [expr {1000 + [incr ::nudge]}]}]
}
puts [format "100 noisy curves of 1000 buckets: %.1f ms, or %.1f with a legend (target 30 ms); canvas %.0f; BLT %.1f" \
    {*}[ask {list $ours $withLegend $plain $blt}]]
puts -nonewline [endVisi $job]
done
