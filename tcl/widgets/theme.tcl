# Colours, fonts and sizes. The series' colours follow Okabe and Ito, and the heat map's are viridis: readers with
# any common kind of colour blindness can tell them apart.
namespace eval pleat {
    variable themes {
        light {
            window #f3f4f6 panel #ffffff border #d9dce1 grid #eceef1 text #1f2329 muted #667080
            selected #dbe9fa accent #0b68b8 onAccent #ffffff control #ffffff pressed #e4e7ec
            good #00805e warning #a86200 bad #c43f00 notice #fdf1d8
            series {#0072b2 #e69f00 #009e73 #cc79a7 #7a68c8 #d55e00 #56b4e9 #6b7280 #a89c00 #8c510a}
            frames {#f8cf94 #a9d3f0 #a5dfcb #ebc2d9 #cdc6ee #f4b79a #d5e5a3 #d0d5dc}
        }
        dark {
            window #111317 panel #1a1d23 border #2f343d grid #272b33 text #dde1e8 muted #939cab
            selected #1f3a58 accent #5aaef0 onAccent #0c1420 control #242830 pressed #323843
            good #3cc59b warning #f0b03c bad #f5834a notice #3d3014
            series {#56b4e9 #f0ad2b #2fc198 #dd92bb #a596ee #f07a35 #3d86d6 #a3abb8 #e6dc55 #c08a4d}
            frames {#8f6214 #22628f #17705a #84476b #5a4f9c #914a26 #4f6b2a #474e5a}
        }
    }
    variable heatStops {#440154 #472d7b #3b528b #2c728e #21918c #28ae80 #5ec962 #addc30 #fde725}
    # By role: the size in pixels and the weight.
    variable fonts {normal {13 normal} small {11 normal} bold {13 bold} large {21 normal} code {12 normal}}
    variable theme ""
    variable scale 1.0

    proc color {role} {
        variable themes
        dict get $themes [theme] $role
    }

    proc seriesColor {index} {
        set colors [color series]
        lindex $colors [expr {$index % [llength $colors]}]
    }

    proc Mix {from to share} {
        format #%02x%02x%02x {*}[lmap a [scan $from #%2x%2x%2x] b [scan $to #%2x%2x%2x] {
            expr {round($a + ($b - $a) * $share)}
        }]
    }

    # 65 colours from cold to hot.
    proc heatColors {} {
        variable heatStops
        variable heatColors
        if {![info exists heatColors]} {
            foreach from [lrange $heatStops 0 end-1] to [lrange $heatStops 1 end] {
                for {set step 0} {$step < 8} {incr step} {lappend heatColors [Mix $from $to [expr {$step / 8.0}]]}
            }
            lappend heatColors [lindex $heatStops end]
        }
        return $heatColors
    }

    # A length that is this many pixels on an ordinary screen.
    proc px {length} {
        variable scale
        expr {round($length * $scale)}
    }

    proc TextWidth {role text} {
        variable fonts
        if {[hasDisplay]} {return [font measure pleat-$role $text]}
        expr {round([string length $text] * [lindex [dict get $fonts $role] 0] * ($role eq "code" ? 0.602 : 0.58))}
    }

    # The text, cut short with an ellipsis if it is wider than `room`.
    proc fit {role text room} {
        set start [string range $text 0 [expr {int($room) / 2}]]
        set width [TextWidth $role $start]
        if {$width <= $room && $start eq $text} {return $text}
        for {set count [expr {int([string length $start] * $room / max($width, 1))}]} {$count > 0} {incr count -1} {
            # Tcl 8.6 counts a character past U+FFFF as two, and would cut it in half.
            set short [regsub {[\ud800-\udbff]$} [string range $text 0 $count-1] {}]…
            if {[TextWidth $role $short] <= $room} {return $short}
        }
        return ""
    }

    # Like fit, but a procedure loses its outer namespaces first.
    proc FitName {role name room} {
        set shown [fit $role $name $room]
        while {$shown ne $name && [regsub {^…?\w+::} $name … name]} {set shown [fit $role $name $room]}
        if {$shown eq $name} {return $shown}
        fit $role [string trimleft $name …] $room
    }

    proc ThemeFile {} {
        if {[info exists ::env(XDG_CONFIG_HOME)]} {return $::env(XDG_CONFIG_HOME)/pleat/theme}
        expr {[info exists ::env(HOME)] ? "$::env(HOME)/.config/pleat/theme" : ""}
    }

    proc PreferredTheme {} {
        set name ""
        if {[info exists ::env(PLEAT_THEME)]} {
            set name $::env(PLEAT_THEME)
        } elseif {![catch {open [ThemeFile]} channel]} {
            catch {gets $channel name}
            close $channel
        }
        expr {[string equal -nocase [string trim $name] dark] ? "dark" : "light"}
    }

    # Returns the theme's name, after changing to light or dark if one is given.
    proc theme {{name ""}} {
        variable theme
        if {$name eq "" && $theme ne ""} {return $theme}
        if {$name ne ""} {Choose theme $name {light dark}}
        if {$theme eq "" && [hasDisplay]} MakeFonts
        set theme [expr {$name eq "" ? [PreferredTheme] : $name}]
        if {[hasDisplay]} Restyle
        return $theme
    }

    # The choice holds for later windows too, if it can be saved.
    proc SwitchTheme {} {
        theme [expr {[theme] eq "dark" ? "light" : "dark"}]
        catch {
            file mkdir [file dirname [ThemeFile]]
            WithFile [ThemeFile] channel {puts $channel [theme]}
        }
    }

    proc MakeFonts {} {
        variable fonts
        variable scale
        if {[info exists ::env(PLEAT_SCALE)] && [string is double -strict $::env(PLEAT_SCALE)]} {
            set scale [expr {max(0.5, min($::env(PLEAT_SCALE), 4))}]
        } else {
            # Desktops announce a dense screen through Xft.dpi, which shows only in the height of a font in points.
            set scale [expr {max(1, round([font metrics TkDefaultFont -linespace] / 17.0 * 4) / 4.0)}]
        }
        # Tk closes a font that nothing uses, and opening it again at each redraw costs more than the drawing.
        canvas .pleatFonts
        dict for {role look} $fonts {
            set family [font configure [expr {$role eq "code" ? "TkFixedFont" : "TkDefaultFont"}] -family]
            font create pleat-$role -family $family -size -[px [lindex $look 0]] -weight [lindex $look 1]
            .pleatFonts create text 0 0 -font pleat-$role
        }
        foreach name {TkDefaultFont TkTextFont TkMenuFont TkHeadingFont} {font configure $name -size -[px 13]}
    }

    proc Restyle {} {
        variable themes
        set colors [dict get $themes [theme]]
        dict with colors {}
        ttk::style theme use clam
        ttk::style configure . -background $window -foreground $text -bordercolor $border -lightcolor $window \
            -darkcolor $window -troughcolor $panel -fieldbackground $control -selectbackground $selected \
            -selectforeground $text -insertcolor $text -arrowcolor $muted -focuscolor $accent -font pleat-normal
        ttk::style map . -background {} -foreground [list disabled [Mix $muted $window 0.4]] -selectbackground {} \
            -selectforeground {}

        set padding [list [px 10] [px 4]]
        foreach style {TButton TMenubutton Toolbutton} {
            ttk::style configure $style -padding $padding -width 0 -relief raised -background $control \
                -lightcolor $control -darkcolor $control -anchor center -arrowsize [px 3]
            set faces [list disabled $window selected $selected pressed $pressed active $pressed]
            ttk::style map $style -background $faces -lightcolor $faces -darkcolor $faces -relief {} \
                -bordercolor [list focus $accent]
        }
        ttk::style configure Toolbutton -padding [list [px 10] [expr {[px 4] + 1}]]
        ttk::style configure Small.Toolbutton -padding [list [px 8] [px 2]] -font pleat-small
        set faces [list disabled $window active [Mix $accent $text 0.2] !disabled $accent]
        ttk::style map Accent.TButton -background $faces -lightcolor $faces -darkcolor $faces -bordercolor \
            [list !disabled $accent] -foreground [list disabled $muted !disabled $onAccent]
        foreach style {TEntry TCombobox} {
            ttk::style configure $style -padding [list [px 6] [px 5]] -lightcolor $control -darkcolor $control \
                -background $control -arrowsize [px 14]
            ttk::style map $style -bordercolor [list focus $accent] -lightcolor {} -darkcolor {} -background {} \
                -fieldbackground {} -foreground [list disabled $muted]
        }
        ttk::style configure Treeview -background $panel -fieldbackground $panel -rowheight [px 24] -indent [px 16]
        ttk::style configure Item -indicatorsize [px 11]
        ttk::style map Treeview -background [list selected $selected] -foreground {}
        ttk::style layout Treeview {Treeview.treearea -sticky nswe}
        ttk::style layout Vertical.TScrollbar {
            Vertical.Scrollbar.trough -sticky ns -children {Vertical.Scrollbar.thumb -expand 1 -sticky nswe}
        }
        foreach style {TScrollbar TScale} {
            ttk::style configure $style -background $border -lightcolor $border -darkcolor $border -gripcount 0
            ttk::style map $style -background [list disabled $panel active $muted] -lightcolor [list disabled $panel] \
                -darkcolor [list disabled $panel]
        }
        ttk::style configure TScrollbar -bordercolor $panel -arrowsize [px 9]
        ttk::style configure Sash -sashthickness [px 8] -gripcount 0

        ttk::style configure Card.TFrame -background $panel -lightcolor $panel -darkcolor $panel -relief raised
        ttk::style map Card.TFrame -bordercolor [list focus $accent]
        ttk::style configure Card.TLabel -background $panel -font pleat-bold
        ttk::style configure Notice.TLabel -background $notice -padding [list [px 12] [px 7]]
        foreach role {muted good warning bad} {
            ttk::style configure [string totitle $role].TLabel -foreground [set $role]
        }

        # Menus and toplevels are not themed widgets.
        set look [list background $panel foreground $text activeBackground $selected activeForeground $text \
            disabledForeground $muted selectColor $text relief solid borderWidth 1 activeBorderWidth 0 tearOff 0]
        foreach {option value} $look {option add *Menu.$option $value widgetDefault}
        option add *Toplevel.background $window widgetDefault
        for {set windows .} {$windows ne ""} {} {
            set windows [concat [lassign $windows next] [winfo children $next]]
            if {[winfo class $next] eq "Menu"} {
                foreach {option value} $look {$next configure -[string tolower $option] $value}
            } elseif {[winfo toplevel $next] eq $next} {
                $next configure -background $window
            }
        }
    }
}
