# The pleat package: the widgets that the stock visis are made of.
#
# A window must stay quick with 100,000 histograms, and the same picture must be had without a display. So a widget
# draws on a surface, which is a Tk canvas or SVG, and leaves each loop over many histograms to one call of Dg.
#
# Rules:
# - Only the documented Dg is used, so a user's script can do all that a stock visi does.
# - No widget knows a further hierarchy by name.
# - Names come from the measured program, and are never evaluated.
package require Dg

namespace eval ::pleat {
    namespace export {[a-z]*}
}

apply {folder {
    foreach part {
        units names theme surface export chart time_chart plot heatmap table_content table listing flame window
        picker terminal_picker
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
