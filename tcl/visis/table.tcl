# Resources by metrics, in figures.
package require pleat

proc histogramsOf {rid} {lsearch -all -inline -index 1 [Dg histograms] $rid}

set table [pleat::visi table Table table -statistic total -interval 200]
if {$table eq ""} return
pleat::choice $table -statistic {Current current Average average Total total}
pleat::choice $table -names {Short short "Full names" full}
pleat::hint "Click a heading to sort · double-click a row to plot it · Delete removes it"
bind $table <<Delete>> {pleat::remove [histogramsOf %d]}
bind $table <<Activate>> {pleat::openVisi timeplot [histogramsOf %d]}
