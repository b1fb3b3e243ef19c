# Resources by time: the odd rank shows as a stripe.
package require pleat

proc fillMetricMenu {map menu} {
    foreach metric [lsort -unique [lmap histogram [Dg histograms] {Dg metricname [lindex $histogram 0]}]] {
        pleat::menuItem $menu $metric [list $map configure -metric $metric]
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
pleat::choice $map -sort {"Name order" name "Highest first" average}
pleat::hint "Drag or scroll to zoom · right-drag to pan"
