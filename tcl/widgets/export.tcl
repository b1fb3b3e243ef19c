# Saving what a widget shows, and the lines of CSV files.
namespace eval pleat {
    proc WithFile {path channelName script} {
        upvar 1 $channelName channel
        set channel [open $path w]
        fconfigure $channel -encoding utf-8 -translation lf
        try {uplevel 1 $script} finally {close $channel}
    }

    proc Export {format name path options} {
        variable classes
        set chart [[dict get $classes [Choose widget $name [dict keys $classes]]] new "" {*}$options]
        try {$chart save $format $path} finally {$chart destroy}
    }

    # These save what a widget with these options would show, and need no display.
    proc svg {name path args} {Export svg $name $path $args}
    proc csv {name path args} {Export csv $name $path $args}

    proc CsvField {field} {
        # A spreadsheet would run a name that starts like a formula.
        if {[string index $field 0] in {- = + @ \t} && ![string is double $field]} {set field '$field}
        if {[string match "*\[\",\r\n\]*" $field]} {return \"[string map {\" \"\"} $field]\"}
        return $field
    }

    proc CsvLine {fields} {return [join [lmap field $fields {CsvField $field}] ,]\n}
}
