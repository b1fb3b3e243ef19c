# The sampled stacks of the whole program, a host or a process.
package require pleat

proc showResource {resource} {
    $::flame configure -resource $resource
    .bar.resource configure -text [pleat::fit normal [Dg shortname $resource] [pleat::px 130]]
}

# Offers the resources of this visi's histograms, then the processes.
proc fillResourceMenu {menu} {
    set resources [list "" {*}[lmap histogram [Dg histograms] {Dg resourcename [lindex $histogram 1]}]]
    if {[Dg state] ne "lost"} {lappend resources {*}[lmap node [Dg children Process 30] {dict get $node name}]}
    foreach resource [lrange $resources 0 59] {dict set distinct [Dg combine $resource] {}}
    foreach resource [dict keys $distinct] {
        pleat::menuItem $menu [Dg shortname $resource] [list showResource $resource]
    }
}

proc showSource {procedure} {
    set activities [$::flame cget -activities]
    set metrics [expr {"sync_wait" ni $activities ? "cpu" : "computing" in $activities ? {cpu sync_wait io_wait} :
        {sync_wait io_wait}}]
    pleat::openSource $metrics [Dg combine [$::flame cget -resource] $procedure]
}

# Opened on one host or process, it shows that one's stacks.
set first [expr {[llength [Dg histograms]] == 1 ? [Dg resourcename 0] : ""}]
if {[dict get [Dg focus $first] Procedure] ne ""} {set first ""}
set flame [pleat::visi flame "Flame graph" flame -resource $first -empty "No stacks of this kind have been sampled."]
if {$flame eq ""} return
pleat::resize 1200 720
pleat::control left [pleat::menuButton .bar.resource "" fillResourceMenu]
pleat::choice $flame -activities {
    CPU {computing sync_spin} Waiting {sync_wait sync_spin io_wait} All {computing sync_wait sync_spin io_wait idle}
}
pleat::searchControl $flame
showResource $first
pleat::control right [ttk::button .bar.source -text Source -command {showSource [$::flame selection]}]
bind $flame <<Activate>> {showSource %d}
pleat::hint "Click a frame to zoom, right-click for its source · Escape shows all · colours are libraries, pale is inlined"
