# What the 68020's tests and benchmarks share: cross-compiled programs, emulators, and a cable that can be spoilt.
source [file join [file dirname [info script]] visis.tcl]

set ::agents $::build/share/pleat/agents
set ::m68kPrograms $::root/tests/programs/m68020

# Builds a static program for an address that both emulators have memory at.
proc m68kProgram {name args} {
    set executable $::scratch/[file rootname $name]
    if {[file extension $name] eq ".S"} {lappend args -nostdlib}
    exec m68k-linux-gnu-gcc -O2 -static -Wl,-Ttext-segment=0x200000 $::m68kPrograms/$name -o $executable {*}$args \
        2>@ stderr
    return $executable
}

proc spawnTrace {args} {
    file delete trace.pleat
    spawn $::pleat trace --no-gui -o trace.pleat {*}$args
}
proc runTrace {args} {finish [spawnTrace {*}$args]}

# The last trace's report: each whole-program total by `METRIC PROCEDURE LABEL`, with ~ after a partial one.
proc totals {} {
    foreach entry [dict get [report trace.pleat] histograms] {
        dict with entry {}
        if {[dict get $focus Machine] ne "" || [dict get $focus Process] ne ""} continue
        set key [list $metric {*}[dict get $focus Procedure] {*}[dict get $focus Opcode]]
        dict set totals $key $total[expr {$partial ? "~" : ""}]
    }
    return $totals
}

proc pick {totals args} {
    lmap key $args {expr {[dict exists $totals $key] ? [dict get $totals $key] : "none"}}
}

# The value of each key in one of the last trace's tables, by key.
proc traceTable {table} {
    set script [writeFile table.tcl [string map [list TABLE $table] {
        proc DgEndCallback {} {
            foreach row [lsort -integer -index 1 [Dg trace TABLE]] {puts [lrange $row 1 2]}
        }
    }]]
    list {*}[exec $::pleat view trace.pleat --no-gui --visi $script]
}

proc freePort {} {
    set server [socket -server {} -myaddr 127.0.0.1 0]
    try {lindex [fconfigure $server -sockname] 2} finally {close $server}
}

proc stop {job} {
    signal $job KILL
    finish $job
}

# A bare-metal agent in a QEMU that pleat did not start. `serial` is QEMU's name for the far end of its line.
proc startBoard {serial} {
    spawn qemu-system-m68k -M virt -cpu m68020 -m 16 -nodefaults -display none -serial $serial -kernel $::agents/qemu.elf
}

# Stands between pleat and the agent on a port, and returns the address for pleat. Each piece of data goes through
# `::cable(filter) DIRECTION BYTES`, up to the host or down to the agent, which returns the milliseconds that it
# takes and what arrives.
proc cable {port} {
    eventually {expr {![catch {socket 127.0.0.1 $port} ::cable(down)]}}
    set ::cable(filter) cleanLine
    set ::cable(server) [socket -server {apply {{channel args} {CableEnd up $channel down}}} -myaddr 127.0.0.1 0]
    CableEnd down $::cable(down) up
    return 127.0.0.1:[lindex [fconfigure $::cable(server) -sockname] 2]
}

proc cleanLine {direction bytes} {list 0 $bytes}
proc deadLine {direction bytes} {list 0 {}}

proc removeCable {} {
    foreach end {server up down} {catch {close $::cable($end)}}
    unset ::cable
}

proc CableEnd {end channel towards} {
    if {$end eq "up"} {catch {close $::cable(up)}}
    set ::cable($end) $channel
    set ::cable(free,$towards) 0
    fconfigure $channel -translation binary -blocking 0 -buffering none
    fileevent $channel readable [list CableCarry $channel $towards]
}

proc CableCarry {channel towards} {
    if {[catch {read $channel} bytes] || [eof $channel]} {return [close $channel]}
    lassign [{*}$::cable(filter) $towards $bytes] time bytes
    set now [clock milliseconds]
    set ::cable(free,$towards) [expr {max($now, $::cable(free,$towards)) + $time}]
    after [expr {int($::cable(free,$towards) - $now)}] \
        [list apply {{towards bytes} {catch {puts -nonewline $::cable($towards) $bytes}}} $towards $bytes]
}

# Builds amiga.c as an AmigaOS executable with symbols.
proc amigaProgram {executable} {
    set tools $::root/platforms/m68020/agent/amiga
    exec m68k-linux-gnu-gcc -O1 -m68020 -fomit-frame-pointer -fno-strict-aliasing -ffreestanding -nostdlib -static \
        --param=min-pagesize=0 -Wl,-q,--build-id=none,--no-warn-rwx-segments,-z,noexecstack -T $tools/agent.ld \
        $::m68kPrograms/amiga_work.S $::m68kPrograms/amiga.c -o amiga.elf 2>@ stderr
    exec [info nameofexecutable] $tools/to_hunk.tcl amiga.elf $executable
}

# Boots FS-UAE's built-in AROS from the folder `disk`, which gets the agent and these startup commands.
proc startAmiga {commands args} {
    file mkdir disk/S
    file copy -force $::agents/pleat-agent disk
    writeFile disk/S/Startup-Sequence [join $commands \n]\n
    spawn env HOME=$::scratch SDL_AUDIODRIVER=dummy ALSOFT_DRIVERS=null fs-uae \
        --base_dir=$::scratch/fs-uae --amiga_model=A1200/020 --accuracy=-1 --warp_mode=1 --fast_memory=8192 \
        --window_width=160 --window_height=120 --hard_drive_0=$::scratch/disk {*}$args
}
