# Resources by metrics, in figures.
package require pleat

proc histogramsOf {rid} {lsearch -all -inline -exact -integer -index 1 [Dg histograms] $rid}

# A few rows stay in the order asked for; of many, the highest matter.
set sort [expr {[llength [Dg histograms]] > 20 ? 1 : ""}]
set table [pleat::visi table Table table -statistic total -sort $sort -interval 200]
if {$table eq ""} return
pleat::rowControls $table histogramsOf
