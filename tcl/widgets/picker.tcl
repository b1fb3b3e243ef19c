# The window behind `Dg start * *`. It starts each chosen metric for each combination of the chosen nodes.
namespace eval pleat::picker {
    namespace path ::pleat
    variable body .picker.body
    variable query ""
    # What the script has already named, or "*".
    variable given
    # A tree lists this many children of a node; searching finds the others.
    variable mostChildren 3000
    variable mostMatches 60
    variable mostChecks 40
    variable mostPairs 10000
    variable timer ""
    # Whether pleat has read the symbol tables, which can take a second.
    variable listed 0
    # Those that the run had when the window opened: Machine, Process, Procedure, and any further ones.
    variable hierarchies {}
    variable furtherInColumn 3

    proc Card {name} {
        variable body
        if {$name in {Metric Machine Process Procedure}} {return $body.[string tolower $name]}
        return $body.further$name
    }

    proc Tree {name} {return [Card $name].tree}

    proc Open {metric resource} {
        variable body
        variable given [dict create metric $metric resource $resource]
        variable query ""
        variable matches {}
        variable timer ""
        variable hierarchies [Dg hierarchies]
        Dialog .picker "Add histograms"
        set width [px [expr {940 + 260 * [llength [FurtherColumns]]}]]
        wm geometry .picker [expr {min($width, [winfo screenwidth .])}]x[px 560]
        wm minsize .picker [px 640] [px 400]
        BuildLists
        FillMetrics $metric
        if {$resource eq "*"} AwaitListing else {$body.find.entry state disabled}
        Judge
        trace add variable query write pleat::picker::Typed
        bind $body <Destroy> {
            trace remove variable pleat::picker::query write pleat::picker::Typed
            after cancel $pleat::picker::timer
        }
        bind .picker <Return> pleat::picker::Add
        bind $body.find.entry <Down> pleat::picker::EnterMatches
        focus -force [expr {$metric eq "*" ? [Tree Metric] : "$body.find.entry"}]
    }

    proc AwaitListing {} {
        variable body
        variable listed [catch {Dg listprocedures}]
        set token [Dg listen procedures {apply {{} {
            set ::pleat::picker::listed 1
            ::pleat::picker::Typed
        }}}]
        bind $body.find <Destroy> [list Dg unlisten $token]
        Search
    }

    # The further hierarchies, in a list for each column.
    proc FurtherColumns {} {
        variable hierarchies
        variable furtherInColumn
        set columns {}
        for {set first 3} {$first < [llength $hierarchies]} {incr first $furtherInColumn} {
            lappend columns [lrange $hierarchies $first [expr {$first + $furtherInColumn - 1}]]
        }
        return $columns
    }

    proc BuildLists {} {
        variable body
        variable hierarchies
        List Metric
        ttk::frame $body.find
        pack [ttk::label $body.find.label -text Search -padding [list 0 0 [px 8] 0]] -side left
        pack [ttk::entry $body.find.entry -textvariable pleat::picker::query] -fill x
        set lastColumn 2
        foreach column [FurtherColumns] {ttk::frame $body.column[incr lastColumn]}
        foreach hierarchy $hierarchies {List $hierarchy}
        ttk::label $body.help -style Muted.TLabel
        ttk::frame $body.end
        ttk::label $body.end.verdict -wraplength [px 720]
        ttk::button $body.end.cancel -text Cancel -command {destroy .picker}
        ttk::button $body.end.add -text Add -style Accent.TButton -command pleat::picker::Add
        pack $body.end.add $body.end.cancel -side right -padx [list [px 6] 0] -anchor s
        pack $body.end.verdict -side left -fill x

        set gap [list -sticky nsew -padx [px 4] -pady [px 4]]
        set rest [lrepeat $lastColumn -]
        grid $body.metric $body.find {*}[lrange $rest 1 end] {*}$gap
        grid ^ $body.machine $body.procedure {*}$gap
        grid ^ $body.process ^ {*}$gap
        grid $body.help {*}$rest {*}$gap
        grid $body.end {*}$rest {*}$gap
        set column 2
        foreach names [FurtherColumns] {
            set frame $body.column[incr column]
            grid $frame -row 1 -rowspan 2 -column $column -sticky nsew
            grid columnconfigure $body $column -weight 5 -uniform lists
            foreach name $names {pack [Card $name] -in $frame -fill both -expand 1 -padx [px 4] -pady [px 4]}
        }
        foreach column {0 1 2} weight {5 5 7} {grid columnconfigure $body $column -weight $weight -uniform lists}
        foreach row {1 2} weight {2 3} {grid rowconfigure $body $row -weight $weight -uniform lists}
    }

    proc List {name} {
        set card [card [Card $name] $name]
        set tree [ttk::treeview $card.tree -show tree -height 2 -yscrollcommand [list $card.scroll set]]
        pack [ttk::scrollbar $card.scroll -command [list $tree yview] -takefocus 0] -side right -fill y
        pack $tree -fill both -expand 1 -padx [list [px 4] 0]
        $tree column #0 -width [px 100]
        $tree tag configure note -foreground [color muted]
        $tree tag configure cursor -font pleat-bold
        bind $tree <<TreeviewSelect>> pleat::picker::Judge
        bind $tree <<TreeviewOpen>> {pleat::picker::Expand %W [%W focus]}
        bind $tree <FocusIn> "[list $card state focus]; pleat::picker::Move %W 0 keep"
        bind $tree <FocusOut> "[list $card state !focus]; %W tag remove cursor"
        bind $tree <KeyPress> {pleat::picker::Forward %A %K}
        bind $tree <ButtonPress-1> {%W tag remove cursor}
        bind $tree <Return> {pleat::picker::Add; break}
        bind $tree <space> {%W selection toggle [list [%W focus]]; break}
        foreach {key step} {Up -1 Down 1} {
            foreach {modifier selection} {"" set Shift- add Control- keep} {
                bind $tree <$modifier$key> "pleat::picker::Move %W $step $selection; break"
            }
        }
    }

    proc FillMetrics {wanted} {
        set tree [Tree Metric]
        $tree configure -columns {units help} -displaycolumns units
        $tree column units -width [px 110] -stretch 0 -anchor e
        foreach metric [Dg metrics] {
            dict with metric {}
            if {$wanted in [list * $name]} {$tree insert {} end -id $name -text $name -values [list $units $help]}
        }
        if {[$tree children {}] eq ""} {$tree insert {} end -id $wanted -text $wanted}
        Move $tree 0 set
    }

    # Moves the keyboard's cursor, and sets, adds to or keeps the selection.
    proc Move {tree step selection} {
        set rows [Visible $tree {}]
        if {$rows eq ""} return
        set item [lindex $rows [expr {max(0, min([lsearch -exact $rows [$tree focus]] + $step, [llength $rows] - 1))}]]
        $tree focus $item
        $tree tag remove cursor
        $tree tag add cursor [list $item]
        if {$step != 0} {$tree see $item}
        if {$selection ne "keep"} {$tree selection $selection [list $item]}
    }

    proc Selected {tree} {lmap item [$tree selection] {if {[$tree tag has note $item]} continue; set item}}

    proc Visible {tree parent} {
        concat {*}[lmap item [$tree children $parent] {
            if {[$tree tag has note $item]} continue
            list $item {*}[expr {[$tree item $item -open] ? [Visible $tree $item] : ""}]
        }]
    }

    # Typing anywhere searches.
    proc Forward {character key} {
        variable body
        variable query
        if {[$body.find.entry instate disabled]} return
        if {![string is graph -strict $character] && $key ne "BackSpace"} return
        if {$key eq "BackSpace"} {set query [string range $query 0 end-1]} else {append query $character}
        focus $body.find.entry
        $body.find.entry icursor end
    }

    proc Typed {args} {
        variable timer
        after cancel $timer
        set timer [after idle pleat::picker::Search]
    }

    # Shows a refusal in place of the answer.
    proc Nodes {args} {
        variable body
        try {Dg {*}$args} trap {DG REFUSED} message {
            $body.end.verdict configure -text $message -style Bad.TLabel
            list
        }
    }

    # An item's id is its resource's name.
    proc Place {tree parent name label hasChildren} {
        if {[$tree exists $name]} {$tree move $name $parent end} else {$tree insert $parent end -id $name}
        $tree item $name -text [string range $label 0 299] -open 0
        if {$hasChildren} {$tree insert $name end -text … -tags note}
    }

    proc PlaceNode {tree parent node words} {
        # A file's name comes before its folder, for which there may be no room.
        if {[dict get $node hierarchy] eq "Source"} {
            set words [lmap word $words {regsub {^(.+)/([^/]+)$} $word {\2 · \1}}]
        }
        set label [join $words " · "]
        if {[dict get $node rank] ne ""} {set label "rank [dict get $node rank] · $label"}
        if {[dict get $node title] ne ""} {append label " · [dict get $node title]"}
        if {[dict get $node state] ne "running"} {append label " ([dict get $node state])"}
        Place $tree $parent [dict get $node name] $label [dict get $node children]
    }

    proc Expand {tree parent} {
        variable mostChildren
        set first [lindex [$tree children $parent] 0]
        if {$first eq "" || ![$tree tag has note $first]} return
        $tree delete [list $first]
        set nodes [Nodes children $parent [expr {$mostChildren + 1}]]
        Place $tree $parent $parent/* "each one separately" 0
        foreach node [lrange $nodes 0 $mostChildren-1] {
            PlaceNode $tree $parent $node [lrange [dict get $node path] end end]
        }
        if {[llength $nodes] > $mostChildren} {$tree insert $parent end -text "Search to find the others" -tags note}
    }

    # Shows the matches, or the trees if there is no query. What is selected stays.
    proc Search {} {
        variable query
        variable hierarchies
        variable mostMatches
        variable listed
        variable timer ""
        set text [string trim $query]
        variable matches [expr {$text eq "" || !$listed ? "" : [Nodes search $text $mostMatches]}]
        set matches [lmap node $matches {if {[dict get $node hierarchy] ni $hierarchies} continue; set node}]
        foreach hierarchy $hierarchies {
            set tree [Tree $hierarchy]
            set kept [lsearch -all -inline -not -exact [Selected $tree] $hierarchy]
            foreach item $kept {$tree move $item {} end}
            foreach item $kept {$tree delete [$tree children $item]}
            $tree delete [lmap item [$tree children {}] {if {$item in $kept} continue; set item}]
            if {!$listed && ($text ne "" || $hierarchy eq "Procedure")} {
                $tree insert {} end -text "Reading the symbol tables…" -tags note
            } elseif {$text eq ""} {
                Place $tree {} $hierarchy "all together" 1
                Expand $tree $hierarchy
                $tree item $hierarchy -open 1
            }
            foreach node $matches {
                if {[dict get $node hierarchy] ne $hierarchy} continue
                PlaceNode $tree {} $node [lreverse [dict get $node path]]
            }
            if {[$tree children {}] eq ""} {$tree insert {} end -text "No match" -tags note}
            $tree yview moveto 0
        }
        Judge
    }

    proc FinishSearch {} {
        variable timer
        variable query
        variable listed
        if {$timer eq "" && ($listed || $query eq "")} return
        after cancel $timer
        set listed 1
        Search
    }

    # The nodes chosen in a hierarchy. Until a match is selected, the best one counts.
    proc Chosen {hierarchy} {
        variable matches
        set nodes [Selected [Tree $hierarchy]]
        if {$matches eq "" || [dict get [lindex $matches 0] hierarchy] ne $hierarchy} {return $nodes}
        foreach node $matches {
            if {[dict get $node name] in [[Tree [dict get $node hierarchy]] selection]} {return $nodes}
        }
        lappend nodes [dict get [lindex $matches 0] name]
    }

    # Selects the best match and moves the keyboard there.
    proc EnterMatches {} {
        variable matches
        FinishSearch
        if {$matches eq ""} {return [focus [Tree Procedure]]}
        set tree [Tree [dict get [lindex $matches 0] hierarchy]]
        $tree focus [dict get [lindex $matches 0] name]
        Move $tree 0 add
        focus $tree
    }

    # Each {metric resource} chosen, or nothing if they are too many.
    proc Pairs {} {
        variable given
        variable hierarchies
        variable mostPairs
        set resources [list [expr {[dict get $given resource] eq "*" ? "" : [dict get $given resource]}]]
        foreach hierarchy $hierarchies {
            set nodes [Chosen $hierarchy]
            if {[llength $resources] * [llength $nodes] > $mostPairs} return
            if {$nodes eq ""} continue
            set resources [concat {*}[lmap resource $resources {lmap node $nodes {Dg combine $resource $node}}]]
        }
        concat {*}[lmap metric [[Tree Metric] selection] {lmap resource $resources {list $metric $resource}}]
    }

    proc Judge {} {
        variable body
        variable mostChecks
        variable mostPairs
        set metrics [Tree Metric]
        $body.help configure -text "[$metrics focus]: [$metrics set [$metrics focus] help]"
        set pairs [Pairs]
        set reasons [lmap pair [lrange $pairs 0 $mostChecks-1] {
            try {Dg check {*}$pair} trap {DG REFUSED} reason {set reason}
        }]
        set reasons [lsearch -all -inline -not -exact $reasons ""]
        if {$reasons ne ""} {
            set verdict [lindex $reasons 0]
        } elseif {[llength $pairs] == 1} {
            set verdict "[lindex $pairs 0 0] for [string map {* each} [Dg shortname [lindex $pairs 0 1]]]"
        } elseif {$pairs ne ""} {
            set verdict "[llength $pairs] histograms"
        } else {
            set verdict "Choose a metric, and at most $mostPairs resources."
        }
        $body.end.verdict configure -text [string range $verdict 0 399] \
            -style [expr {$reasons eq "" ? "TLabel" : "Bad.TLabel"}]
        $body.end.add state [expr {[llength $reasons] < [llength $pairs] ? "!disabled" : "disabled"}]
    }

    # The window stays open if anything was refused, and says why.
    proc Add {} {
        variable body
        variable query
        variable matches
        FinishSearch
        if {[focus] eq "$body.find.entry" && [string trim $query] ne "" && $matches eq ""} return
        set pairs [Pairs]
        set problems {}
        foreach pair $pairs {
            try {Dg start {*}$pair} trap {DG REFUSED} message {lappend problems $message}
        }
        event generate . <<Picked>> -data $pairs
        if {$problems ne ""} {
            set added [expr {[llength $pairs] - [llength $problems]}]
            set progress [expr {$added > 0 ? "Added $added of [llength $pairs]. " : ""}]
            $body.end.verdict configure -style Bad.TLabel -text $progress[string range [lindex $problems 0] 0 399]
        } elseif {$pairs ne ""} {
            destroy .picker
        }
    }
}
