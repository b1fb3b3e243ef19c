# Resources by time: the odd rank shows as a stripe.
package require pleat

proc fillMetricMenu {map menu} {
    foreach mid [dict keys [pleat::byMetric [Dg histograms]]] {
        pleat::menuItem $menu [Dg metricname $mid] [list $map configure -metric [Dg metricname $mid]]
    }
}

# One row compares nothing, so the whole program is split into its processes.
if {[llength [Dg histograms]] == 1 && [Dg resourcename 0] eq [Dg combine]
    && [Dg check [Dg metricname 0] Process/*] eq ""} {
    Dg stop 0 0
    Dg start [Dg metricname 0] Process/*
}

set map [pleat::visi heatmap "Heat map" heatmap]
if {$map eq ""} return
pleat::control left [pleat::menuButton .bar.metric Metric [list fillMetricMenu $map]]
pleat::choice $map -sort {"Name order" name "Highest first" average "Oldest first" age}
pleat::searchControl $map
pleat::hint "Drag or scroll to zoom · right-drag to pan"
