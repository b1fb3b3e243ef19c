# A bar for each histogram.
package require pleat

set live [expr {[Dg state] eq "live" && [pleat::hasDisplay]}]
set bars [pleat::visi barchart "Bar chart" bars -statistic [expr {$live ? "current" : "average"}] -interval 200]
if {$bars eq ""} return
pleat::choice $bars -statistic {Current current Average average Total total}
pleat::choice $bars -names {Short short "Full names" full}
pleat::hint "Click a heading to sort · double-click a bar to plot it · Delete removes it"
bind $bars <<Delete>> {pleat::remove [list %d]}
bind $bars <<Activate>> {pleat::openVisi timeplot [list %d]}
