# Resources by metrics, in figures.
package require pleat

proc histogramsOf {rid} {lsearch -all -inline -index 1 [Dg histograms] $rid}

set table [pleat::visi table Table table -statistic total -interval 200]
if {$table eq ""} return
pleat::rowControls $table histogramsOf
