# What tclVisi does: load Dg and Tk, run the script, and stay in the event loop until the visi is over.
namespace eval ::tclVisi {
    variable packages [file dirname [info script]]
    variable usage {usage: tclVisi [--no-gui] NAME|SCRIPT [ARGUMENT...]

Runs a stock visi or a Tcl script on the run named by PLEAT_RUN, or on your only run in progress.

  tclVisi timeplot
  PLEAT_RUN=4121 tclVisi --no-gui alert.tcl}

    proc Quit {message {status 125}} {
        puts stderr $message
        exit $status
    }

    proc FindScript {name} {
        variable packages
        set folder [file dirname [file dirname $packages]]/share/pleat/visis
        set stock [lsort [lmap path [glob -directory $folder *.tcl] {file rootname [file tail $path]}]]
        if {$name in $stock} {return $folder/$name.tcl}
        if {[file exists $name] && ![file isdirectory $name]} {return $name}
        Quit "tclVisi: there is no script \"$name\"; the stock visis are [join $stock {, }]"
    }

    proc LoadTk {} {
        # Tk would take options of its own from argv.
        set arguments $::argv
        set ::argv {-name pleat}
        if {[catch {package require Tk} message]} {
            puts stderr "tclVisi: going on without a window: $message"
        } else {
            wm title . [file rootname [file tail $::argv0]]
            trace add command ::. delete {apply {args {after 0 exit}}}
        }
        set ::argv $arguments
        set ::argc [llength $arguments]
    }

    proc Main {words} {
        variable packages
        variable usage
        set gui [expr {[info exists ::env(DISPLAY)] && $::env(DISPLAY) ne ""}]
        if {[lindex $words 0] eq "--no-gui"} {
            set gui 0
            set words [lrange $words 1 end]
        }
        if {[lindex $words 0] in {-h --help}} {
            puts $usage
            exit
        }
        if {$words eq "" || [string match -* [lindex $words 0]]} {Quit $usage}
        set ::argv [lassign $words name]
        set ::argc [llength $::argv]
        set ::argv0 [FindScript $name]
        set ::tcl_interactive 0

        # Reading the index directly spares a search of every installed package.
        apply {dir {source $dir/pkgIndex.tcl}} $packages
        if {[catch {package require Dg} message]} {Quit "tclVisi: $message"}
        if {$gui} LoadTk
        if {[catch {uplevel #0 [list source $::argv0]} - options] == 1} {
            Quit [regsub {\n    invoked from within\n"source .*} [dict get $options -errorinfo] {}] 1
        }
        # A callback shows Dg that the script is ready, so that the visi ends without delay.
        if {[namespace which ::DgEndCallback] eq ""} {proc ::DgEndCallback {} {}}
        while 1 {vwait ::tclVisi::forever}
    }
}

::tclVisi::Main $argv
