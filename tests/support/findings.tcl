# A recording's findings. Tcl's JSON reader is slow, so it is spared the histograms.
proc findingsOf {recording} {
    set text [exec $::pleat report $recording --format json]
    dict get [json::json2dict "\{[string range $text [string last {"findings": } $text] end]"] findings
}
