# `Dg start * *` without a display. It asks at the terminal itself, since standard input is the program's.
namespace eval pleat::terminalPicker {
    variable terminal ""
    # Each {metric resource} still to be asked about, with "*" for what is missing.
    variable questions {}
    # The names that the numbers last listed stand for.
    variable offered {}

    proc Open {metric resource} {
        variable terminal
        variable questions
        if {$terminal eq ""} {
            if {[catch {open /dev/tty {RDWR NOCTTY}} channel]} {
                throw {DG NOBODY} "there is no display or terminal to ask at: name the metric and the resource, as in\
                    `Dg start cpu Procedure/main`"
            }
            set terminal $channel
            fconfigure $terminal -blocking 0 -buffering none -encoding utf-8 -translation lf
            fileevent $terminal readable [namespace code Hear]
        }
        lappend questions [list $metric $resource]
        if {[llength $questions] == 1} Introduce
    }

    proc Offer {names descriptions} {
        variable terminal
        variable offered $names
        foreach description $descriptions {puts $terminal [format "%3d  %s" [incr number] $description]}
    }

    proc Introduce {} {
        variable questions
        if {[lindex $questions 0 0] eq "*"} {
            Offer [lmap metric [Dg metrics] {dict get $metric name}] [lmap metric [Dg metrics] {
                format "%-18s %-17s %s" {*}[lmap key {name units help} {dict get $metric $key}]
            }]
        } else {
            Offer {{} Machine/* Process/* Procedure/*} {"the whole program" "each host" "each process" "each procedure"}
        }
        Prompt
    }

    proc Prompt {} {
        variable terminal
        variable questions
        puts -nonewline $terminal [expr {[lindex $questions 0 0] eq "*" ? "Metric (number or name): "
            : "Resource (number, name such as Procedure/main, or text to search for): "}]
    }

    proc Hear {} {
        variable terminal
        variable questions
        variable offered
        if {[catch {gets $terminal line} length] || [eof $terminal]} {return [Close]}
        if {$length < 0} return
        set answer [string trim $line]
        if {[regexp {^[1-9]\d{0,3}$} $answer] && $answer <= [llength $offered]} {set answer [lindex $offered $answer-1]}
        try {
            if {[lindex $questions 0 0] eq "*"} {TakeMetric $answer} else {TakeResource $answer}
        } trap {DG REFUSED} message {
            puts $terminal $message
            Prompt
        }
    }

    proc TakeMetric {metric} {
        variable questions
        variable offered
        if {$metric ni $offered} {throw {DG REFUSED} [Dg check $metric ""]}
        if {[lindex $questions 0 1] ne "*"} {return [Start $metric [lindex $questions 0 1]]}
        lset questions 0 0 $metric
        Introduce
    }

    proc TakeResource {answer} {
        variable questions
        if {![catch {Dg focus $answer}]} {return [Start [lindex $questions 0 0] $answer]}
        set names [lmap node [Dg search $answer 20] {dict get $node name}]
        if {$names eq ""} {throw {DG REFUSED} "Nothing has that in its name."}
        Offer $names $names
        Prompt
    }

    proc Start {metric resource} {
        variable terminal
        variable questions
        set note [Dg start $metric $resource]
        if {$note ne ""} {puts $terminal $note}
        set questions [lrange $questions 1 end]
        if {$questions eq ""} Close else Introduce
    }

    proc Close {} {
        variable terminal
        variable questions {}
        catch {close $terminal}
        set terminal ""
    }
}
