# A bar for each histogram.
package require pleat

set live [expr {[Dg state] eq "live" && [pleat::hasDisplay]}]
set bars [pleat::visi barchart "Bar chart" bars -statistic [expr {$live ? "current" : "average"}] -interval 200 \
    -sort [expr {[llength [Dg histograms]] > 20 ? 2 : ""}]]
if {$bars eq ""} return
pleat::rowControls $bars list
