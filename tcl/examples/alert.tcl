# Says when a process grows past a limit: pleat run --no-gui --visi alert.tcl -- COMMAND
set mebibytes [expr {[info exists env(LIMIT_MIB)] ? $env(LIMIT_MIB) : 1024}]
Dg start memory Process/*

proc DgDataCallback {first last} {
    foreach histogram [Dg histograms memory Process/*] {
        lassign [Dg range [list $histogram] $first $last] - highest
        if {$highest ne "" && $highest > $::mebibytes * 2**20 && [incr ::told($histogram)] == 1} {
            puts "[Dg resourcename [lindex $histogram 1]] has grown past $::mebibytes MiB"
        }
    }
}
