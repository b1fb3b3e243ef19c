# On top of the harness: a virtual screen, and a visi whose interpreter a test can ask while it runs.
if {[encoding system] ne "utf-8"} {
    # The scripts hold UTF-8, so under another locale they start again.
    encoding system utf-8
    source $argv0
}
source [file join [file dirname [info script]] harness.tcl]

set env(XDG_CONFIG_HOME) $::scratch/config
unset -nocomplain env(PLEAT_THEME) env(PLEAT_SCALE)

proc startScreen {{size 1400x1000} {depth 24}} {
    set server [spawn setpriv --pdeathsig TERM Xvfb -displayfd 1 -screen 0 ${size}x$depth -nolisten tcp -noreset]
    set ::env(DISPLAY) :[expect $server out {^(\d+)$}]
    # Asked to end, the server removes its socket.
    trace add execution done enter [list apply {{server args} {signal $server TERM; finish $server}} $server]
}

proc stock {name} {return $::build/share/pleat/visis/$name.tcl}

# Runs `pleat COMMAND --visi V ARGUMENT...`, where V runs the script and then serves `ask`. Returns the job.
proc startVisi {script command args} {
    set listener [socket -server {apply {{channel host port} {set ::visi $channel}}} -myaddr 127.0.0.1 0]
    writeFile served.tcl [string map [list PORT [lindex [fconfigure $listener -sockname] 2] SCRIPT $script] {
        proc bgerror {message} {puts stderr "$::errorInfo\n    (background error)"}
        SCRIPT
        set ::tester [socket 127.0.0.1 PORT]
        fconfigure $::tester -buffering line
        fileevent $::tester readable {apply {{} {
            if {[gets $::tester line] < 0} {return [close $::tester]}
            set code [catch {uplevel #0 [encoding convertfrom utf-8 [binary decode base64 $line]]} result options]
            puts $::tester [binary encode base64 [encoding convertto utf-8 [list $code $result $options]]]
        }}}
    }]
    set job [spawn $::pleat $command --visi served.tcl {*}$args]
    set ::visi ""
    eventually {expr {$::visi ne "" || [set ${job}(open)] == 0}}
    close $listener
    if {$::visi eq ""} {error "the visi did not start: [set ${job}(err)]"}
    fconfigure $::visi -buffering line
    return $job
}

# Evaluates a script in the visi.
proc ask {script} {
    puts $::visi [binary encode base64 [encoding convertto utf-8 $script]]
    if {[gets $::visi line] < 0} {error "the visi has gone"}
    lassign [encoding convertfrom utf-8 [binary decode base64 $line]] code result options
    if {$code == 1} {throw [dict get $options -errorcode] $result}
    return $result
}

# The errorCode and the message of a script that must fail in the visi.
proc refusal {script} {
    if {![catch {ask $script} message options]} {error "$script gave $message"}
    list [dict get $options -errorcode] $message
}

proc until {condition} {eventually [list ask [list expr $condition]]}

# Ends the program and closes the visi. Returns the Tcl traces that the visi printed, which should be none.
proc endVisi {job} {
    catch {ask {after idle exit}}
    close $::visi
    set errors [dict get [finish $job] err]
    expr {[regexp {\(background error\)|\(Dg callback\)} $errors] ? $errors : ""}
}

# Has tests/programs/visis/puppet.c do something, and waits until it has.
proc order {job line} {
    say $job $line
    expect $job out "^done [incr ${job}(orders)]$"
}

# ---- Windows

proc shown {widget} {
    ask [list apply {widget {
        lmap item [$widget canvas find all] {
            if {[$widget canvas type $item] ne "text" || [$widget canvas itemcget $item -text] eq ""} continue
            $widget canvas itemcget $item -text
        }
    }} $widget]
}

# Waits until the widget shows texts that match these patterns, one right after the other.
proc see {widget args} {
    try {
        eventually {string match "*\n[join $args \n]\n*" "\n[join [shown $widget] \n]\n"}
    } on error {} {
        error "$widget does not show $args but [shown $widget]"
    }
}

# Screen coordinates, as fractions of a widget.
proc spot {widget {across 0.5} {down 0.5}} {
    until "\[winfo exists $widget\] && \[winfo viewable $widget\] && \[winfo width $widget\] > 1"
    lassign [ask "update; lmap query {rootx rooty width height} {winfo \$query $widget}"] x y width height
    list [expr {int($x + $across * $width)}] [expr {int($y + $down * $height)}]
}

# Screen coordinates of the first text that matches the last pattern, after one that matches each earlier pattern.
proc spotOf {widget args} {
    foreach pattern $args {see $widget $pattern}
    ask [list apply {{widget patterns} {
        foreach item [$widget canvas find all] {
            if {[$widget canvas type $item] ne "text"} continue
            if {![string match [lindex $patterns 0] [$widget canvas itemcget $item -text]]} continue
            if {[set patterns [lrange $patterns 1 end]] ne ""} continue
            lassign [$widget canvas bbox $item] left top right bottom
            return [list [expr {[winfo rootx $widget] + ($left + $right) / 2}] \
                [expr {[winfo rooty $widget] + ($top + $bottom) / 2}]]
        }
    }} $widget $args]
}

proc spotOfItem {tree item} {
    until [string map [list TREE $tree ITEM [list $item]] {[winfo exists TREE] && [TREE exists ITEM]}]
    lassign [spot $tree 0 0] left top
    lassign [ask "[list $tree see $item]; update; [list $tree bbox $item]"] x y width height
    list [expr {$left + $x + $width / 2}] [expr {$top + $y + $height / 2}]
}

proc point {spot} {exec xdotool mousemove {*}$spot}
proc click {spot args} {exec xdotool mousemove {*}$spot click --delay 10 {*}[expr {$args eq "" ? 1 : $args}]}
proc keys {args} {exec xdotool key {*}$args}
proc typeText {text} {exec xdotool type -- $text}
proc typeLine {text} {typeText $text; keys Return}

# Opens a menu button's menu and clicks the entry that matches.
proc choose {button pattern} {
    click [spot $button]
    lassign [spot $button.menu] x
    set y [ask "expr {\[winfo rooty $button.menu\] + \[$button.menu yposition [list "*$pattern*"]\] + 8}"]
    point [list $x $y]
    until "\[$button.menu index active\] ne {none}"
    click [list $x $y]
}
