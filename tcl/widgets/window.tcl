# The main window of a stock visi: .bar for controls, .body for content, a notice, and a status line.
namespace eval pleat {
    variable choices

    proc window {title {width 1040} {height 600}} {
        theme
        if {[stretchText] ne ""} {append title ", [stretchText]"}
        wm title . "$title – [string range [Dg title] 0 99] – pleat"
        resize $width $height
        ttk::frame .bar -padding [px 8]
        bind .bar <Configure> [list pleat::LimitShrinking $width $height]
        ttk::label .notice -style Notice.TLabel
        ttk::frame .body -padding [list [px 8] 0]
        ttk::frame .status -padding [list [px 10] [px 5]]
        foreach part {.bar .notice .body .status} {grid $part -sticky nsew}
        grid configure .notice -padx [px 8] -pady [list 0 [px 8]]
        grid remove .notice
        grid columnconfigure . 0 -weight 1
        grid rowconfigure . .body -weight 1
        bind .notice <Configure> {.notice configure -wraplength [expr {%w - [pleat::px 30]}]}
        bind .notice <ButtonPress-1> {pleat::notice ""}

        foreach part {state time hint} {ttk::label .status.$part -font pleat-small -style Muted.TLabel}
        pack .status.state .status.time -side left -padx [list 0 [px 10]]
        pack .status.hint -side right
        control right [ttk::button .bar.theme -text ◐ -command pleat::SwitchTheme]
        menuButton .bar.phase "" pleat::FillPhaseMenu
        bind . <Control-q> exit
        bind . <Control-w> exit
        foreach event {data fold phase end lost} {Dg listen $event pleat::ShowStatus}
        Dg listen phase pleat::ShowPhase
        Dg listen lost {pleat::notice "pleat has gone. The data received so far stays here, and can still be saved."}
        ShowStatus
        ShowPhase
    }

    proc OnScreen {width height} {
        list [expr {min($width, [winfo screenwidth .])}] [expr {min($height, [winfo screenheight .])}]
    }

    proc resize {width height} {
        wm geometry . [join [OnScreen [px $width] [px $height]] x]
    }

    # No smaller than leaves every control in sight, and the panels readable.
    proc LimitShrinking {usualWidth usualHeight} {
        set width [expr {max([px $usualWidth] * 7 / 10, [winfo reqwidth .bar])}]
        wm minsize . {*}[OnScreen $width [expr {[px $usualHeight] * 7 / 10}]]
    }

    proc hint {text} {.status.hint configure -text $text}

    # Shows a message until it is clicked or replaced; an empty one takes it away.
    proc notice {text} {
        .notice configure -text [string range $text 0 999]
        if {$text eq ""} {grid remove .notice} else {grid .notice}
    }

    # Runs a command. If pleat refuses it, shows why and returns 0.
    proc attempt {args} {
        try {
            uplevel 1 $args
        } trap {DG REFUSED} message - trap POSIX message {
            notice $message
            return 0
        }
        return 1
    }

    proc ShowStatus {args} {
        set looks {live {Live Good} ended {Ended Muted} recording {Recording Muted} lost {"pleat has gone" Bad}}
        lassign [dict get $looks [Dg state]] word style
        set seconds [expr {[Dg state] eq "live" ? int([elapsed]) : [elapsed]}]
        set span [expr {[stretchText] eq "" ? [duration $seconds] : "Only [stretchText] of the run,"}]
        set time "$span in buckets of [duration [Dg binwidth]]"
        if {[.status.state cget -text] ne "● $word"} {.status.state configure -text "● $word" -style $style.TLabel}
        if {[.status.time cget -text] ne $time} {.status.time configure -text $time}
    }

    proc phaseName {index} {
        if {$index == 0} {return [expr {[stretchText] eq "" ? "Whole run" : [stretchText]}]}
        dict get [lindex [Dg phases] $index] name
    }

    proc ShowPhase {} {
        .bar.phase configure -text [fit normal [phaseName [Dg phase]] [px 140]]
        if {[llength [Dg phases]] > 1} {pack .bar.phase -side right -after .bar.theme -padx [list [px 6] 0]}
    }

    proc FillPhaseMenu {menu} {
        for {set index 0} {$index < [llength [Dg phases]]} {incr index} {
            menuItem $menu [phaseName $index] [list pleat::attempt Dg showphase $index]
        }
    }

    # Packs a widget into the bar, from the left or the right.
    proc control {side path} {
        pack $path -side $side -fill y -padx [expr {$side eq "left" ? [list 0 [px 6]] : [list [px 6] 0]}]
        return $path
    }

    # `fill` is called with the emptied menu each time that it opens.
    proc menuButton {path text fill} {
        ttk::menubutton $path -text $text -menu $path.menu
        menu $path.menu -postcommand "$path.menu delete 0 end; [list {*}$fill $path.menu]"
        return $path
    }

    proc menuItem {menu label command} {
        $menu add command -label "  [fit normal $label [px 520]]  " -command $command -hidemargin 1
    }

    # Adds a row of buttons to the bar, which set one option of a widget to the value beside each label.
    proc choice {widget option labelsAndValues} {
        variable choices
        set frame [control left [ttk::frame .bar.[string range $option 1 end]]]
        set choices($frame) [$widget cget $option]
        foreach {label value} $labelsAndValues {
            pack [ttk::radiobutton $frame.[string tolower [lindex $label 0]] -text $label -value $value \
                -style Toolbutton -variable pleat::choices($frame) -command [list $widget configure $option $value]] \
                -side left -fill y
        }
    }

    # Adds a field that sets the widget's -search as the user types.
    proc searchControl {widget} {
        variable search ""
        control left [ttk::label .bar.find -text " Search"]
        control left [ttk::entry .bar.search -textvariable pleat::search -width 14]
        trace add variable search write "[list $widget configure -search] \$::pleat::search; list"
        bind . <Control-f> {focus .bar.search}
        bind .bar.search <Escape> [list set pleat::search ""]
    }

    # A bordered panel, with a heading if a title is given.
    proc card {path {title ""}} {
        ttk::frame $path -style Card.TFrame -padding 1
        if {$title ne ""} {
            ttk::label $path.title -text $title -style Card.TLabel -padding [list [px 11] [px 8] 0 [px 2]]
            pack $path.title -fill x
        }
        return $path
    }

    # Adds the buttons that add and remove histograms and save the widget.
    proc standardControls {widget} {
        control left [ttk::button .bar.add -text Add… -style Accent.TButton -command {Dg start * *}]
        control left [menuButton .bar.remove Remove pleat::FillRemoveMenu]
        control right [menuButton .bar.save Save [list pleat::fillSaveMenu $widget]]
        bind . <Control-n> {.bar.add invoke}
        bind . <Control-s> [list pleat::Save $widget svg]
        bind . <Control-e> [list pleat::Save $widget csv]
    }

    # For a table or bars of histograms. `histogramsOf` turns a row's id into its {mid rid} pairs.
    proc rowControls {widget histogramsOf} {
        choice $widget -statistic {Current current Average average Total total}
        choice $widget -names {Short short "Full names" full}
        searchControl $widget
        if {[hasSource]} {
            control right [ttk::button .bar.source -text Source -command [list pleat::OpenSourceOfRow $widget $histogramsOf]]
        }
        hint "Click a heading to sort · double-click a row to plot it · Delete removes it"
        bind $widget <<Delete>> "pleat::remove \[$histogramsOf %d\]"
        bind $widget <<Activate>> "pleat::openVisi timeplot \[$histogramsOf %d\]"
    }

    # The whole of a visi that shows one widget. Returns the widget; without a display, returns nothing and saves
    # NAME.svg at the end of the run.
    proc visi {name title kind args} {
        if {![hasDisplay]} {
            Dg listen end [list pleat::SaveUnseen $name $kind $args]
            return
        }
        window $title
        pack [card .body.card] -fill both -expand 1
        set advice "Nothing is being measured.\nPress Add… to choose a metric."
        set widget [::pleat::$kind .body.card.$kind -empty $advice {*}$args]
        pack $widget -fill both -expand 1
        standardControls $widget
        focus $widget
        return $widget
    }

    proc SaveUnseen {name kind options} {
        for {set path $name.svg} {[file exists $path]} {} {set path $name.[incr copies].svg}
        svg $kind $path -width 1000 -height 560 {*}$options
        puts stderr "$name: there is no display, so the picture is saved as $path"
    }

    # Opens another visi on these {mid rid} pairs.
    proc openVisi {name histograms} {
        attempt Dg open $name {*}[lmap histogram $histograms {
            list [Dg metricname [lindex $histogram 0]] [Dg resourcename [lindex $histogram 1]]
        }]
    }

    proc hasSource {} {expr {"Source" in [Dg hierarchies]}}

    # Opens the source visi on the line at which the resource has most of the first of the metrics that has one.
    proc openSource {metrics resource} {
        foreach metric $metrics {
            if {[catch {Dg hotline $metric $resource} hot]} continue
            set place [dict filter [Dg focus $resource] key Machine Process]
            dict set place Source [list [dict get $hot file] [dict get $hot line]]
            if {![dict get $hot own]} {hint "It has no line of its own in the samples, so one of a callee is shown"}
            return [attempt Dg open source [list $metric [Dg resource $place]]]
        }
        attempt Dg hotline [lindex $metrics 0] $resource
    }

    # The metrics by line that tell most about this one.
    proc lineMetrics {metric} {expr {$metric in {sync_wait io_wait} ? $metric : {cpu sync_wait io_wait}}}

    proc OpenSourceOfRow {widget histogramsOf} {
        if {[$widget selection] eq ""} {return [notice "Select a row first."]}
        lassign [lindex [{*}$histogramsOf {*}[$widget selection]] 0] mid rid
        if {$mid ne ""} {openSource [lineMetrics [Dg metricname $mid]] [Dg resourcename $rid]}
    }

    proc remove {histograms} {
        foreach histogram $histograms {
            if {[Dg valid {*}$histogram] && ![attempt Dg stop {*}$histogram]} break
        }
    }

    proc FillRemoveMenu {menu} {
        set all [Dg histograms]
        if {$all eq ""} {return [$menu add command -label "Nothing to remove" -state disabled]}
        foreach histogram [lrange $all 0 19] {
            menuItem $menu [histogramLabel $histogram] [list pleat::remove [list $histogram]]
        }
        $menu add separator
        dict for {mid histograms} [byMetric $all] {
            if {[llength $histograms] == 1 && [llength $all] <= 20} continue
            set label "All [quantity [llength $histograms]] of [Dg metricname $mid]"
            menuItem $menu $label [list pleat::remove $histograms]
        }
        menuItem $menu Everything [list pleat::remove $all]
    }

    proc fillSaveMenu {widget menu} {
        $menu add command -label "Picture as SVG…" -accelerator Ctrl+S -command [list pleat::Save $widget svg]
        $menu add command -label "Data as CSV…" -accelerator Ctrl+E -command [list pleat::Save $widget csv]
    }

    proc Save {widget format} {
        set path [tk_getSaveFile -parent . -title "Save as [string toupper $format]" -defaultextension .$format \
            -filetypes [list [list [string toupper $format] .$format] {All *}] \
            -initialfile [file rootname [file tail $::argv0]].$format]
        if {$path ne "" && [attempt $widget save $format $path]} {hint "Saved $path"}
    }

    # A toplevel over the main window that Escape closes. Returns its frame.
    proc Dialog {path title} {
        theme
        destroy $path
        toplevel $path
        wm title $path $title
        if {[winfo viewable .]} {
            wm transient $path .
            wm geometry $path +[expr {[winfo rootx .] + [px 30]}]+[expr {[winfo rooty .] + [px 50]}]
        }
        bind $path <Escape> [list destroy $path]
        pack [ttk::frame $path.body -padding [px 12]] -fill both -expand 1
        return $path.body
    }

    # Shows the trace of the first callback that failed, and counts the others. Dg calls this, also in scripts that
    # have a look of their own, so it sets no theme.
    proc ShowTrace {trace} {
        variable failures
        set top .pleatTrace
        if {[incr failures] == 1} {
            # A main window that has yet to appear would cover this one.
            update idletasks
            toplevel $top
            wm title $top "Error in [file tail $::argv0]"
            bind $top <Escape> [list destroy $top]
            pack [ttk::frame $top.body -padding [px 12]] -fill both -expand 1
            grid [ttk::label $top.body.words] - -sticky w
            grid [text $top.body.trace -width 90 -height 14 -font TkFixedFont -relief flat -padx [px 6] -pady [px 6] \
                    -background [ttk::style lookup Treeview -background] -foreground [ttk::style lookup . -foreground] \
                    -highlightthickness 0 -yscrollcommand [list $top.body.scroll set]] \
                [ttk::scrollbar $top.body.scroll -command [list $top.body.trace yview]] -sticky nsew -pady [px 8]
            grid [ttk::button $top.body.close -text Close -command [list destroy $top]] - -sticky e
            grid columnconfigure $top.body 0 -weight 1
            grid rowconfigure $top.body 1 -weight 1
            $top.body.trace insert end $trace
            $top.body.trace configure -state disabled
        }
        if {![winfo exists $top]} return
        $top.body.words configure -text [expr {$failures == 1 ? "A callback has failed. The visi goes on." :
            "Callbacks have failed $failures times. This was the first; standard error has them all."}]
    }

    # Asks for a line of text and appends it to `command`. The dialog stays open while pleat refuses that.
    proc prompt {title question verb command} {
        set body [Dialog .prompt $title]
        grid [ttk::label $body.question -text $question] - -sticky w
        grid [ttk::entry $body.answer -width 56] - -sticky ew -pady [px 8]
        grid [ttk::label $body.problem -style Bad.TLabel -wraplength [px 440]] - -sticky w
        grid [ttk::button $body.cancel -text Cancel -command {destroy .prompt}] \
            [ttk::button $body.ok -text $verb -style Accent.TButton -command [list pleat::Answer $body $command]] \
            -sticky e -padx [list [px 6] 0]
        grid columnconfigure $body 0 -weight 1
        bind .prompt <Return> [list $body.ok invoke]
        focus -force $body.answer
    }

    proc Answer {body command} {
        set answer [string trim [$body.answer get]]
        if {$answer eq ""} return
        try {
            uplevel #0 [list {*}$command $answer]
            destroy .prompt
        } trap {DG REFUSED} message {
            $body.problem configure -text $message
        }
    }
}
