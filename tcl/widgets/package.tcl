# The pleat package: the widgets that the stock visis are made of. They draw as SVG where there is no Tk.
package require Dg

namespace eval ::pleat {
    namespace export {[a-z]*}
}

apply {folder {
    foreach part {
        units names theme surface export chart time_chart plot heatmap table_content table flame window picker
        terminal_picker
    } {
        uplevel #0 [list source -encoding utf-8 [file join $folder $part.tcl]]
    }
}} [file dirname [info script]]

proc pleat::hasDisplay {} {expr {[namespace which ::tk] ne ""}}

# Lets the user fill in a metric or resource that is "*". `Dg start` calls this.
proc pleat::ask {metric resource} {
    if {[hasDisplay]} {
        picker::Open $metric $resource
    } else {
        terminalPicker::Open $metric $resource
    }
}
