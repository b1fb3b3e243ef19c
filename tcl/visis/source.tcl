# A source file with each line's share and history, its loops, and the instructions of a line.
package require pleat
namespace import pleat::px

set refreshInterval 1000
set mostFiles 300
# Of so many of the hottest files, the first that has a text is shown.
set mostTried 5
# The loops are found in the procedures sampled so far, so a live run is asked again after this many milliseconds.
set loopInterval 3000
set metrics {CPU cpu Locks sync_wait I/O io_wait}

# The histograms of these nodes, within the host or process that the visi was opened on. It starts them the first time.
proc measured {hierarchy args} {
    set pair [list $::metric [Dg resource [list {*}$::tasks $hierarchy $args]]]
    if {![info exists ::started($pair)]} {
        set ::started($pair) 1
        try {Dg start {*}$pair} trap {DG REFUSED} ::problem {}
    }
    Dg histograms {*}$pair
}

proc pathOf {histogram hierarchy} {Dg path [lindex $histogram 1] $hierarchy}

proc isFile {name} {expr {![string match (*) $name]}}

proc sourceOf {file} {
    if {![info exists ::sources($file)]} {
        set ::sources($file) [try {Dg source $file} trap {DG REFUSED} why {
            dict create state missing warning "The text cannot be had: $why." lines {} host ""
        }]
    }
    return $::sources($file)
}

# ---- What to show

# By name, the hottest first.
proc sampledFiles {} {
    set all [measured Source *]
    set ::whole [pleat::sumOf $all]
    set files {}
    foreach histogram [pleat::highest $all total $::mostFiles] {
        if {[Dg sum {*}$histogram] > 0} {dict set files [lindex [pathOf $histogram Source] 0] $histogram}
    }
    return $files
}

proc hottestFile {files} {
    set tried [lrange [lmap file [dict keys $files] {if {[isFile $file]} {set file} else continue}] 0 $::mostTried-1]
    foreach file $tried {
        if {[dict get [sourceOf $file] state] ne "missing"} {return $file}
    }
    lindex $tried 0
}

# Takes the metric, the tasks and the place from what the visi was opened on.
proc readOpening {} {
    foreach histogram [pleat::highest [Dg histograms] total 1] {
        set metric [string map {cpu_inclusive cpu} [Dg metricname [lindex $histogram 0]]]
        if {$metric ni [dict values $::metrics]} return
        set ::metric $metric
        set resource [Dg resourcename [lindex $histogram 1]]
        set focus [dict merge {Source {} Loop {}} [Dg focus $resource]]
        if {[llength [Dg histograms]] == 1} {set ::tasks [dict filter $focus key Machine Process]}
        lassign [dict get $focus Source] ::file ::line
        if {$::file ne ""} {set ::following [expr {$::line eq "" ? "line" : ""}]}
        if {$::file eq "" && [concat [dict get $focus Procedure] [dict get $focus Loop]] ne ""} {set ::sought $resource}
    }
}

# A procedure's line is known only once it has been sampled.
proc seek {} {
    if {$::sought eq "" || [catch {Dg hotline $::metric $::sought} hot]} return
    lassign [list [dict get $hot file] [dict get $hot line] "" ""] ::file ::line ::sought ::following
}

proc linesOf {file} {
    set shares {}
    foreach histogram [measured Source $file *] {dict set shares [lindex [pathOf $histogram Source] 1] $histogram}
    return $shares
}

proc readLoops {} {
    set now [clock milliseconds]
    if {[info exists ::loops($::file)]} {
        lassign $::loopsRead($::file) time state
        if {$state eq [Dg state] && ($state ne "live" || $now < $time + $::loopInterval)} return
    }
    set ::loopsRead($::file) [list $now [Dg state]]
    try {
        set ::loops($::file) [Dg loops $::file]
    } trap {DG REFUSED} why {
        if {![info exists ::loops($::file)]} {lassign [list {} $why] ::loops($::file) ::loopProblems($::file)}
    }
}

# As the listing takes them.
proc loopsOf {file} {
    lmap loop $::loops($file) {
        dict with loop {}
        set named {}
        foreach resource [expr {$::metric eq "cpu" ? $resources : ""}] {
            set path [dict get [Dg focus $resource] Loop]
            if {[incr asked([llength $path])] == 1} {
                foreach histogram [measured Loop {*}[lrepeat [llength $path] *]] {
                    set found([pathOf $histogram Loop]) $histogram
                }
            }
            if {[info exists found($path)]} {dict set named $found($path) [lindex $path 0]}
        }
        list $first $last $depth $named
    }
}

# Brings the choice of file and line up to date, and returns the listing's options.
proc listingOptions {files} {
    seek
    if {$::following eq "file"} {set ::file [hottestFile $files]}
    if {$::file eq ""} {return {-lines {} -shares {} -loops {}}}
    set shares [linesOf $::file]
    if {$::following ne ""} {
        foreach histogram [pleat::highest [dict values $shares] total 1] {set ::line [lindex [pathOf $histogram Source] 1]}
    }
    readLoops
    set options [list -lines [dict get [sourceOf $::file] lines] -shares $shares -whole [measured Source *] \
                     -loops [loopsOf $::file]]
    if {$::centred ne [list $::file $::line]} {lappend options -line $::line}
    set ::centred [list $::file $::line]
    return $options
}

proc whyEmpty {} {
    if {$::problem ne ""} {return [string toupper $::problem 0 0]}
    if {$::whole == 0} {return "No time of this kind has been sampled[expr {[pleat::isGrowing] ? " yet" : ""}]."}
    return "No sample has a source line.\nCompiled code needs debug information (-g) for that."
}

# ---- The window

proc showFiles {files} {
    $::fileTable configure -rows [lmap {file histogram} $files {
        set parts [split $file /]
        list $file [list [lindex $parts end] [join [lrange $parts end-2 end-1] /]] [pleat::share $histogram $::whole]
    }]
    if {[$::fileTable selection] ne [list $::file]} {$::fileTable selection $::file}
}

proc showHeading {} {
    set card .body.text
    set words [expr {$::file eq "" ? "" : [dict get [sourceOf $::file] warning]}]
    if {[info exists ::loopProblems($::file)]} {append words " Loops are not marked: $::loopProblems($::file)."}
    if {$::sought ne ""} {set words "No line of [Dg shortname $::sought] has been sampled. $words"}
    $card.title configure -text [string range $::file end-299 end]
    $card.warning configure -text [string range [string trim $words] 0 999]
    if {$words eq ""} {pack forget $card.warning} else {pack $card.warning -after $card.title -fill x}
}

proc showInstructions {} {
    if {!$::instructionsShown} {return [grid remove .body.code]}
    grid .body.code
    if {$::disassembled eq [list $::file $::line]} return
    set ::disassembled [list $::file $::line]
    set rows {}
    set empty "Click a line."
    if {$::file ne "" && $::line ne ""} {
        set empty "This line has no machine code in the procedures that were sampled."
        try {
            set rows [lmap instruction [Dg instructions $::file $::line] {
                lassign $instruction address procedure text
                list [incr count] [format %x $address] $text $procedure
            }]
        } trap {DG REFUSED} why {set empty [string toupper $why 0 0].}
    }
    .body.code.title configure -text [expr {$::line eq "" ? "Instructions" : "Instructions of line $::line"}]
    .body.code.table configure -rows $rows -empty $empty
}

proc refresh {} {
    set start [clock milliseconds]
    after cancel $::timer
    set ::timer ""
    set files [sampledFiles]
    $::listing configure {*}[listingOptions $files] -empty [expr {$::file eq "" ? [whyEmpty] : "No line has been sampled."}]
    showFiles $files
    showHeading
    showInstructions
    set ::pause [expr {max($::refreshInterval, 10 * ([clock milliseconds] - $start))}]
}

# The histograms that follow on a click, and the first data, show at once.
proc refreshLater {args} {
    if {[clock milliseconds] < $::eagerUntil || [Dg state] ne "live"} {
        after cancel $::timer
        set ::timer [after 20 refresh]
    }
    if {$::timer eq ""} {set ::timer [after $::pause refresh]}
}

proc refreshNow {} {
    set ::eagerUntil [expr {[clock milliseconds] + 1000}]
    refresh
}

proc chooseFile {file} {
    if {![isFile $file]} {return [$::fileTable selection $::file]}
    if {$file ne $::file} {lassign [list $file "" "" line] ::file ::line ::sought ::following}
    refreshNow
}

proc chooseLine {line} {
    lassign [list $line [list $::file $line]] ::line ::centred
    stopFollowing
    showInstructions
}

proc stopFollowing {} {if {$::line ne ""} {lassign {} ::following ::sought}}

proc chooseMetric {} {
    lassign {"" "" file} ::problem ::line ::following
    refreshNow
}

proc buildBar {} {
    set frame [pleat::control left [ttk::frame .bar.metric]]
    foreach {label metric} $::metrics {
        pack [ttk::radiobutton $frame.$metric -text $label -value $metric -variable ::metric -style Toolbutton \
            -command chooseMetric] -side left -fill y
    }
    pleat::control left [ttk::button .bar.next -text "Next hottest line" -command {$::listing hotter 1}]
    pleat::control left [ttk::checkbutton .bar.instructions -text Instructions -variable ::instructionsShown \
        -style Toolbutton -command showInstructions]
    pleat::searchControl $::listing
    bind .bar.search <Return> {$::listing findNext}
    if {[concat {*}[dict values $::tasks]] ne ""} {
        pleat::control left [ttk::label .bar.tasks -style Muted.TLabel \
            -text [pleat::fit normal " in [Dg shortname [Dg resource $::tasks]]" [px 220]]]
    }
    pleat::control right [pleat::menuButton .bar.save Save [list pleat::fillSaveMenu $::listing]]
    bind . <Control-s> [list pleat::Save $::listing svg]
    bind . <Control-e> [list pleat::Save $::listing csv]
}

proc buildBody {} {
    pack [set ::fileTable [pleat::table [pleat::card .body.files Files].table -width 310 -height 100 -empty "" -columns {
        {title File kind name} {title Share kind bar width 150}
    }]] -fill both -expand 1
    pleat::card .body.text " "
    .body.text.title configure -width 1
    ttk::label .body.text.warning -style Notice.TLabel
    bind .body.text <Configure> {.body.text.warning configure -wraplength [expr {%w - [pleat::px 30]}]}
    pack [set ::listing [pleat::listing .body.text.listing -width 100 -height 40]] -fill both -expand 1
    pack [pleat::table [pleat::card .body.code Instructions].table -width 100 -height 200 -columns {
        {title Address kind code width 90} {title Instruction kind code weight 3} {title Procedure weight 2}
    }] -fill both -expand 1
    grid .body.files .body.text -sticky nsew
    grid ^ .body.code -sticky nsew -pady [list [px 8] 0]
    grid configure .body.text .body.code -padx [list [px 8] 0]
    grid columnconfigure .body 1 -weight 1
    grid rowconfigure .body 0 -weight 1

    bind $::fileTable <<Select>> {chooseFile %d}
    bind $::listing <<Select>> {chooseLine %d}
    bind $::listing <<Activate>> {set ::instructionsShown 1; chooseLine %d}
    foreach event {<ButtonPress> <KeyPress> <MouseWheel>} {bind $::listing $event stopFollowing}
}

# Until the user takes over, the visi follows the hottest file, or the hottest line of its file.
lassign {cpu file 0 0} metric following whole instructionsShown
lassign {} tasks file line sought problem centred disassembled timer
set pause $refreshInterval
readOpening

if {![pleat::hasDisplay]} {
    # What is started after the end comes too late for the picture.
    foreach nodes {{Source *} {Source * *} {Loop * *} {Loop * * *} {Loop * * * *}} {measured {*}$nodes}
    Dg listen end {apply {{} {
        pleat::SaveUnseen source listing [list {*}[listingOptions [sampledFiles]] -empty [whyEmpty]]
        if {$::file ne ""} {puts stderr [string trim "source: it shows $::file. [dict get [sourceOf $::file] warning]"]}
    }}}
    return
}
pleat::window Source 1380 780
buildBody
buildBar
pleat::hint "N, P: next and previous hottest line · double-click a line for its instructions · ± is the 95% interval"
foreach event {config data phase end lost} {Dg listen $event refreshLater}
focus $listing
refreshNow
