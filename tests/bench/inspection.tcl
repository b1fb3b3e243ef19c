# pleat watch and pleat trace beside gdb and callgrind. The program times its own loop, so no start-up counts.
source [file join [file dirname [info script]] .. support harness.tcl]

proc figure {what value peer target} {puts [format "%-44s %-14s %-36s %s" $what $value $peer $target]}

set hammer [program inspection/hammer.c -g -Wl,-z,now]

# Nanoseconds a round, best of three.
proc each {args} {
    tcl::mathfunc::min {*}[lmap _ {1 2 3} {
        regexp {each ([\d.]+)} [dict get [run {*}$args] out] -> nanoseconds
        set nanoseconds
    }]
}
proc watching {variable way args} {each $::pleat watch $variable --if {new < 0} --by $way -o /dev/null -- $::hammer {*}$args}
proc debugging {hardware args} {
    each gdb -q -batch -ex "set can-use-hw-watchpoints $hardware" -ex "tbreak write_often" -ex run \
        -ex "watch counter if counter < 0" -ex "break printf" -ex continue -ex delete -ex continue --args $::hammer {*}$args
}
proc rates {what events ours name theirs target} {
    figure $what [format "%.0f/s" [expr {1e9 * $events / $ours}]] \
        [format "%s %.0f/s: %.3gx" $name [expr {1e9 * $events / $theirs}] [expr {$theirs / $ours}]] $target
}

figure "" pleat peer target
set gdbHits [debugging 1 write 8000]
rates "Conditional hardware hits" 1 [watching counter hardware write 20000] gdb $gdbHits "at least 4x"
rates "The floor: a tracer that only resumes" 1 [each [program inspection/bare_tracer.c]] gdb $gdbHits ""
set gdbSteps [debugging 0 write 4000]
rates "Single steps, watching" 3 [watching counter steps write 10000] gdb $gdbSteps "at least 4x"
set tracing [each $pleat trace --no-gui --in write_often -o /dev/null -- $hammer write 10000]
rates "Single steps, tracing" 3 $tracing gdb $gdbSteps "at least 4x"
rates "Instructions counted exactly" 3 $tracing callgrind [each valgrind -q --tool=callgrind $hammer write 20000000] ""

set alone [each $hammer call 50000000]
foreach {variable what} {untouched "at rest" counter changing} {
    figure "Added to a call, variable $what" [format "%.1f ns" [expr {[watching $variable calls call 50000000] - $alone}]] "" "at most 5 ns"
}
set alone [each $hammer call 500000000]
set sampled [each $pleat trace --no-gui --by samples -o /dev/null -- $hammer call 500000000]
figure "Slowdown for a sampled mix" [format "%.1f%%" [expr {100 * ($sampled / $alone - 1)}]] "" ""

done
