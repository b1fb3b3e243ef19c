# What a table shows: rows that a script gave it, or histograms. A row is {id cell...}. Each class keeps a key for each
# row, in the order shown, and makes a row only when asked, as 100,000 of them would take seconds.
oo::class create pleat::TableContent {
    variable Columns Keys

    constructor {columns keys} {
        set Columns [lmap column $columns {dict merge {title "" kind text width "" weight 1 units ""} $column}]
        set Keys $keys
    }

    method columns {} {return $Columns}
    method keys {} {return $Keys}
    method count {} {llength $Keys}
}

# A key is the row itself.
oo::class create pleat::GivenRows {
    superclass pleat::TableContent
    variable Columns Keys

    method row {index} {lindex $Keys $index}
    method find {id} {lsearch -exact -index 0 $Keys $id}

    method sort {column order} {
        set kind [dict get [lindex $Columns $column] kind]
        set place [expr {$kind in {text code} ? $column + 1 : [list [expr {$column + 1}] 0]}]
        lassign {} known unknown
        foreach row $Keys {lappend [expr {[lindex $row {*}$place] eq "" ? "unknown" : "known"}] $row}
        set comparison [expr {$kind in {number bar} ? "-real" : "-dictionary"}]
        set Keys [concat [lsort -index $place $comparison -$order $known] $unknown]
    }

    # Puts the rows back in an earlier order, with new ones last.
    method follow {earlier} {
        set places {}
        foreach row [concat $earlier $Keys] {
            if {![dict exists $places [lindex $row 0]]} {dict set places [lindex $row 0] [dict size $places]}
        }
        set order [lsort -indices -integer [lmap row $Keys {dict get $places [lindex $row 0]}]]
        set Keys [lmap index $order {lindex $Keys $index}]
    }

    # Cells of a column of bars, among them the largest of each unit.
    method longBars {column} {lmap row $Keys {lindex $row $column+1}}

    # A column with marks is followed by one that lists them.
    method csv {sink} {
        set fields {}
        set titles {}
        for {set place 1} {$place <= [llength $Columns]} {incr place} {
            set column [lindex $Columns $place-1]
            dict with column {}
            if {$kind in {spark links}} continue
            lappend fields [expr {$kind in {text code} ? $place : [list $place 0]}]
            lappend titles $title
            if {$kind in {number bar} && [join [lmap row $Keys {lindex $row $place 2}] ""] ne ""} {
                lappend fields [list $place 2]
                lappend titles "$title marks"
            }
        }
        {*}$sink [pleat::CsvLine $titles]
        foreach row $Keys {{*}$sink [pleat::CsvLine [lmap field $fields {lindex $row {*}$field}]]}
    }
}

# A key is a pair {mid rid}. Groups has the histograms of each mid.
oo::class create pleat::HistogramContent {
    superclass pleat::TableContent
    variable Keys Groups Statistic Names

    constructor {histograms statistic names} {
        namespace path [list {*}[namespace path] ::pleat]
        lassign [list [byMetric $histograms] $statistic $names] Groups Statistic Names
        next [my Columns] [my FirstKeys]
    }

    method follow {earlier} {
        set gone [Dg without $earlier $Keys]
        set Keys [concat [Dg without $earlier $gone] [Dg without $Keys $earlier]]
    }

    # A line for each histogram.
    method csv {sink} {
        {*}$sink [CsvLine {metric resource units current average total total_units estimated partial}]
        dict for {mid histograms} $Groups {
            set metric [CsvField [Dg metricname $mid]]
            set units [CsvField [Dg metricunits $mid]]
            lassign {} totals totalUnits
            if {[MetricKind $mid] ne "level"} {
                set totals [Dg statistics $histograms total]
                set totalUnits [CsvField [StatisticUnits $mid total]]
            }
            foreach histogram $histograms current [Dg statistics $histograms current] \
                    average [Dg statistics $histograms average] total $totals {
                set rid [lindex $histogram 1]
                set marks [Dg estimated $mid $rid],[Dg partial $mid $rid]
                {*}$sink $metric,[CsvField [Dg resourcename $rid]],$units,$current,$average,$total,$totalUnits,$marks\n
            }
        }
    }
}

# A row for each resource, whose id is the rid, and a column for each metric. The keys all have the same mid.
oo::class create pleat::ResourceRows {
    superclass pleat::HistogramContent
    variable Keys Groups Statistic Names

    method Columns {} {
        set columns [lmap mid [dict keys $Groups] {
            set title [Dg metricname $mid]
            if {$Statistic eq "total" && [MetricKind $mid] eq "level"} {append title " (mean)"}
            dict create title $title kind number width 190
        }]
        # Spare room goes to the right, so that figures stay near their names.
        set spare [list weight [expr {[llength $columns] < 3 && $Names eq "short" ? 0.7 : 0}] kind links]
        list {title Resource kind text} {*}$columns $spare
    }

    method FirstKeys {} {
        set Groups [dict map {mid histograms} $Groups {lsort -integer -index 1 $histograms}]
        my KeysOf [lindex [dict keys $Groups] 0]
    }

    method KeysOf {mid} {
        if {[dict size $Groups] == 1} {return [dict get $Groups $mid]}
        set all [concat {*}[dict values $Groups]]
        lmap histogram [lsort -unique -integer -index 1 $all] {list $mid [lindex $histogram 1]}
    }

    method row {index} {
        set rid [lindex $Keys $index 1]
        list $rid [resourceLabel $rid $Names] {*}[lmap {mid histograms} $Groups {
            if {[lsearch -sorted -integer -index 1 $histograms $rid] >= 0} {statistic [list $mid $rid] $Statistic}
        }]
    }

    method find {rid} {lsearch -exact -index 1 $Keys $rid}

    method sort {column order} {
        set mid [lindex [dict keys $Groups] $column-1]
        if {$mid eq ""} {
            set Keys [Dg sort $Keys $Names $order]
        } else {
            set shown [dict get $Groups $mid]
            set Keys [concat [Dg sort $shown $Statistic $order] [Dg without [my KeysOf $mid] $shown]]
        }
    }
}

# A bar for each histogram, whose id is {mid rid}. Those of one metric have one colour.
oo::class create pleat::HistogramBars {
    superclass pleat::HistogramContent
    variable Keys Groups Statistic Names

    method Columns {} {
        list [list title Resource weight [dict get {short 2 full 6} $Names]] {title Metric width 150} \
            {title Value kind bar weight 4}
    }

    method FirstKeys {} {concat {*}[dict values $Groups]}

    method row {index} {
        lassign [set histogram [lindex $Keys $index]] mid rid
        set bar [list {*}[statistic $histogram $Statistic] $mid]
        list $histogram [resourceLabel $rid $Names] [Dg metricname $mid] $bar
    }

    method find {histogram} {lsearch -exact $Keys $histogram}

    # Values of different metrics do not compare, so each metric's bars stay together.
    method sort {column order} {
        if {$column == 0} {return [set Keys [Dg sort $Keys $Names $order]]}
        set groups [lmap {mid histograms} $Groups {
            list [Dg metricname $mid] [expr {$column == 2 ? [Dg sort $histograms $Statistic $order] : $histograms}]
        }]
        if {$column == 1} {set groups [lsort -index 0 -$order $groups]}
        set Keys [concat {*}[lmap group $groups {lindex $group 1}]]
    }

    method longBars {column} {
        lmap histograms [dict values $Groups] {statistic [lindex [highest $histograms $Statistic 1] 0] $Statistic}
    }
}
