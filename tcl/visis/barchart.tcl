# A bar for each histogram.
package require pleat

set live [expr {[Dg state] eq "live" && [pleat::hasDisplay]}]
set bars [pleat::visi barchart "Bar chart" bars -statistic [expr {$live ? "current" : "average"}] -interval 200]
if {$bars eq ""} return
pleat::rowControls $bars list
