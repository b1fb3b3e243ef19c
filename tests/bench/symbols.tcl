# Finding one C++ function among 200,000, beside nm's listing of them.
source [file join [file dirname [info script]] .. support harness.tcl]

set functions [open many.s w]
for {set i 100000} {$i < 300000} {incr i} {
    set name _ZN7library7f${i}Ev
    puts $functions ".type $name, @function\n.p2align 4\n$name: .cfi_startproc\nmov \$0, %eax\nret\n.cfi_endproc\n.size $name, .-$name"
}
puts $functions ".globl main\n.type main, @function\n.p2align 4\nmain: jmp $name\n.size main, .-main\n.section .note.GNU-stack"
close $functions
exec gcc many.s -o many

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
