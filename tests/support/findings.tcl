# A recording's findings. Tcl's JSON reader is slow, so it is spared the histograms.
proc findingsOf {recording} {
    set text [exec $::pleat report $recording --format json]
    dict get [json::json2dict "\{[string range $text [string last {"findings": } $text] end]"] findings
}

# Ends the run once a finding matches and two seconds have passed, and returns all the findings.
proc findingsOnceSeen {pattern command args} {
    writeFile watcher.tcl [string map [list PATTERN [list $pattern]] {
        proc DgDataCallback {first last} {
            if {$last > 20 && [lsearch [Dg findings] PATTERN] >= 0 || $last > 300} {puts seen; flush stdout}
        }
    }]
    set job [spawn $::pleat $command --consult --visi watcher.tcl -o real.pleat {*}$args]
    expect $job out ^seen
    signal $job TERM
    finish $job
    findingsOf real.pleat
}

proc firstFinding {args} {
    set finding [lindex [findingsOnceSeen {*}$args] 0]
    return "[dict get $finding hypothesis]: [dict get $finding text]"
}
