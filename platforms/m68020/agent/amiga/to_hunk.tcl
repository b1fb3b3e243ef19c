# Usage: tclsh to_hunk.tcl ELF HUNK
# Turns a program linked with `-q -T agent.ld` into an AmigaOS executable, with its functions as symbols.
lassign $argv elf output
set tools m68k-linux-gnu-

proc longs {args} {binary format I* $args}
proc padded {bytes} {binary format a[expr {([string length $bytes] + 3) / 4 * 4}] $bytes}

exec ${tools}objcopy -O binary -j .text $elf $output
set channel [open $output rb]
set code [read $channel]
close $channel
set codeSize [string length $code]
set bssSize 4
regexp -line {^\.bss +(\d+)} [exec ${tools}size -A $elf] - bssSize

# The loader adds the address of a hunk to each long that is listed for it. Hunk 0 is the code and hunk 1 is cleared.
set fixups {0 {} 1 {}}
set relocations [exec ${tools}readelf -rW $elf]
foreach {- place target} [regexp -all -inline -line {^(\w{8}) +\w+ R_68K_32 +(\w{8})} $relocations] {
    set place [expr {"0x$place" + 0}]
    set hunk [expr {"0x$target" >= $codeSize}]
    binary scan $code @${place}I value
    set code [string replace $code $place $place+3 [longs [expr {$value - $hunk * $codeSize}]]]
    dict lappend fixups $hunk $place
}
if {[regexp {R_68K_(?!32|PC)\w+} $relocations kind]} {error "$elf has a relocation that AmigaOS lacks: $kind"}

lassign {0x3f3 0x3e9 0x3eb 0x3ec 0x3f0 0x3f2} header codeHunk bssHunk reloc32 symbols end
set codeLongs [expr {$codeSize / 4}]
set bssLongs [expr {$bssSize / 4}]
set file [longs $header 0 2 0 1 $codeLongs $bssLongs $codeHunk $codeLongs]$code[longs $reloc32]
dict for {hunk places} $fixups {
    if {[llength $places] > 0} {append file [longs [llength $places] $hunk {*}$places]}
}
append file [longs 0 $symbols]
foreach {- address name} [regexp -all -inline -line {^(\w{8}) [Tt] (\S+)$} [exec ${tools}nm $elf]] {
    set name [padded $name]
    append file [longs [expr {[string length $name] / 4}]] $name [longs 0x$address]
}
append file [longs 0 $end $bssHunk $bssLongs $end]

set channel [open $output wb]
puts -nonewline $channel $file
close $channel
