# For tests that look at the shapes of sampled stacks.
source [file dirname [info script]]/harness.tcl

set sources $root/tests/programs/stacks
array set env [list GOCACHE $build/go-cache GO111MODULE off GOFLAGS -buildvcs=false]
unset -nocomplain env(DEBUGINFOD_URLS)

# Runs pleat into stacks.pleat. The options come before `--` in `args`.
proc record {args} {
    set ended [run {*}$::withoutEvents $::pleat run --no-gui -o stacks.pleat {*}$args]
    if {[dict get $ended status] != 0} {error $ended}
    return $ended
}
set withoutEvents {}

# The share of the processor time whose stack, outermost first and with `;` between frames, matches the expression.
proc share {expression {recording stacks.pleat}} {
    set matching 0
    set all 0
    foreach line [split [exec $::pleat report $recording --format folded] \n] {
        regexp {^(.*) (\d+)$} $line -> stack time
        if {$stack in {"(exit)" "(not sampled)"}} continue
        incr all $time
        if {[regexp -- $expression $stack]} {incr matching $time}
    }
    expr {double($matching) / $all}
}

proc wholeShare {{recording stacks.pleat}} {expr {1 - [share {^\(incomplete stack\)} $recording]}}

# "ok", or else the figure and the stacks.
proc atLeast {least figure {recording stacks.pleat}} {
    expr {$figure >= $least ? "ok" : "$figure is below $least in\n[exec $::pleat report $recording --format folded]"}
}
