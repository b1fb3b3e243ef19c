# Histograms as curves over time.
package require pleat

set plot [pleat::visi timeplot "Time plot" plot]
if {$plot eq ""} return
pleat::choice $plot -span {All "" "1 min" 60 "10 s" 10}
pleat::choice $plot -names {Short short "Full names" full}
pleat::searchControl $plot
pleat::hint "Drag or scroll to zoom · right-drag to pan"
