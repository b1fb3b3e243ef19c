# A live plot of your own: pleat run --visi live_plot.tcl -- COMMAND
package require pleat
Dg start cpu Process/*
Dg start memory Process/*
pack [pleat::plot .plot -span 60] -fill both -expand 1
