# How long finding the shared pages holds up a large process's mmap, beside reading its Pss from smaps_rollup.
source [file dirname [info script]]/../support/harness.tcl

set mapping [program accounts/mapping.c]

proc longestPause {meanwhile} {
    set job [spawn $::mapping 4096]
    expect $job out ready
    set pid [pidOf $job]
    eval $meanwhile
    lindex [dict get [finish $job] out] end
}

puts "The longest mmap and munmap in a process that shares 4 GiB with its child; the target is 5 ms"
foreach {name meanwhile} {
    alone {pause 2000}
    "pleat attach" {run $::pleat attach -o /dev/null --duration 2 $pid}
    "reading smaps_rollup" {readFile /proc/$pid/smaps_rollup; pause 2000}
} {
    puts [format "%-24s %6s ms" $name [longestPause $meanwhile]]
}
done
