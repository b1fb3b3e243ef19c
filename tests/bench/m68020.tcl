# The 68020 agent: its handlers' length, its speed beside QEMU's own log, and its updates over a slow line.
source [file join [file dirname [info script]] .. support m68020.tcl]

proc figure {what value peer target} {puts [format "%-48s %-16s %-32s %s" $what $value $peer $target]}

proc handlerLength {agent} {
    set code [exec m68k-linux-gnu-objdump -d --no-show-raw-insn $::build/platforms/m68020/agent/$agent.elf]
    regexp {<trace_opcode>:\n(.*?rte)} $code - handler
    llength [split $handler \n]
}

# The wall time of the whole command, best of two.
proc bestSeconds {script} {
    tcl::mathfunc::min {*}[lmap _ {1 2} {expr {[lindex [uplevel 1 [list time $script]] 0] / 1e6}}]
}

proc millions {rate} {format "%.2f M/s" [expr {$rate / 1e6}]}

figure "" pleat peer target
figure "Opcode handler, bare metal" "[handlerLength qemu] instructions" "ISAN: 11" "at most 6"
figure "Opcode handler, AmigaOS" "[handlerLength amiga] instructions" "ISAN: 11" "under 11"

# The peer writes a line for each instruction, which still have to be counted.
set sorting [m68kProgram sorting.c]
set logging [bestSeconds {run qemu-m68k -singlestep -d exec,nochain -D exec.log $sorting 1}]
set counting [bestSeconds {exec awk -F/ {{++count[$2]} END {for (address in count) print address, count[address]}} exec.log}]
set lines [exec wc -l < exec.log]
file delete exec.log
foreach {by target} {opcode "at least 8x" address ""} {
    set seconds [bestSeconds {runTrace --by $by -- $sorting 10}]
    set rate [expr {[pick [totals] instructions] / $seconds}]
    foreach {peer time} [list "log alone" $logging "log and awk" [expr {$logging + $counting}]] {
        figure "Instructions counted on QEMU, by $by" [millions $rate] \
            [format "%s %s: %.1fx" $peer [millions [expr {$lines / $time}]] [expr {$rate * $time / $lines}]] $target
    }
}

# The program is loaded at full speed and runs until all its addresses are known. Then the line slows down.
proc slowLine {direction bytes} {list [expr {[string length $bytes] * 10 * 1000.0 / 19200}] $bytes}
set watcher [writeFile updates.tcl {
    # Every update changes the count of qsort's JSR (A4).
    proc DgDataCallback {first last} {
        set rows [Dg trace opcodes]
        set count [lindex $rows [lsearch -index 1 $rows [expr {0x4e94}]] 2]
        if {$count ne $::count} {puts "update [clock milliseconds]"}
        flush stdout
        set ::count $count
    }
    set count {}
}]
set port [freePort]
set board [startBoard tcp:127.0.0.1:$port,server=on,wait=off,nodelay=on]
set address [cable $port]
foreach by {opcode address} {
    set cable(filter) cleanLine
    set job [spawnTrace --agent $address --by $by --visi $watcher -- $sorting 1000000]
    expect $job out {(?:update \d+\n){5}}
    set cable(filter) slowLine
    set slowed [clock milliseconds]
    after 6500 {set watched 1}
    vwait watched
    set times [lmap {- time} [set ${job}(out)] {if {$time < $slowed + 1000} continue; set time}]
    set cable(filter) cleanLine
    signal $job INT
    finish $job
    set period [expr {([lindex $times end] - [lindex $times 0]) / 1000.0 / ([llength $times] - 1)}]
    figure "Time between updates at 19,200 baud, by $by" [format "%.2f s" $period] "" "at most 1 s"
}
removeCable
stop $board
done
