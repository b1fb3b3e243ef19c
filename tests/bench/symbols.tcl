# Finding one C++ function among 200,000, beside nm's listing of them.
source [file join [file dirname [info script]] .. support harness.tcl]
source $root/tests/support/workloads.tcl

# The functions are local, so their caller goes into the same file.
exec gcc -o many [writeFile main.s ".globl main\n.type main, @function\nmain: jmp _ZN7library7f299999Ev
.size main, .-main\n[readFile [manyFunctions]]"]

proc milliseconds {args} {
    format "%.0f ms" [tcl::mathfunc::min {*}[lmap _ {1 2 3} {expr {[lindex [time {run {*}$args}] 0] / 1e3}}]]
}
proc figure {what value} {puts [format "%-50s %s" $what $value]}

set measure [list $pleat run --no-gui -o /dev/null]
figure "pleat run, nothing asked" [milliseconds {*}$measure -- ./many]
figure "pleat run --count library::f299999" [milliseconds {*}$measure --count library::f299999 -- ./many]
figure "pleat run --count 'library::f29999*'" [milliseconds {*}$measure --count library::f29999* -- ./many]
figure "nm -C" [milliseconds sh -c "nm -C many > /dev/null"]

done
