# How soon windows draw, how quickly the picker answers, and what an open workbench costs.
source [file join [file dirname [info script]] .. support visis.tcl]
source $::root/tests/support/costs.tcl

startScreen
set server [spawn redis-server --port 0 --unixsocket [pwd]/redis.sock --save {}]
expect $server out {[Rr]eady to accept}
set load [spawn redis-benchmark -s redis.sock -t set,get,lpush,lpop -c 2 -l -q]
set job [startVisi [list source [stock workbench]] attach -o redis.pleat [pidOf $server]]

until {[pleat::elapsed] > 3}
set window [ask pid]
set before [cpuSeconds $window]
after 10000 {set waited 1}
vwait waited
puts [format "workbench on a loaded redis: %.2f%% of a core (target 3%%)" [expr {10 * ([cpuSeconds $window] - $before)}]]
signal $load TERM
finish $load

foreach {name widget pattern} {
    workbench .body.top.procedures.table *% timeplot .body.card.plot {* CPUs} barchart .body.card.bars {* CPUs}
    table .body.card.table {* *s} heatmap .body.card.heatmap redis* flame .body.card.flame all* phases .body.card.plot {* CPUs}
} {
    writeFile first.tcl [string map [list SCRIPT [stock $name] WIDGET $widget PATTERN [list $pattern]] {
        source SCRIPT
        oo::objdefine WIDGET method redraw {} {
            next
            foreach item [my canvas find all] {
                if {[my canvas type $item] ne "text" || ![string match PATTERN [my canvas itemcget $item -text]]} continue
                if {[Dg lastbucket] >= 0} {after idle {winfo pointerxy .; puts [clock microseconds]; exit}}
            }
        }
    }]
    set times [lmap - {1 2 3} {
        set start [clock microseconds]
        expr {([dict get [run $pleat visi first.tcl --run [pidOf $job]] out] - $start) / 1000.0}
    }]
    puts [format "%s draws its first data after %.0f ms (target 300 ms)" $name [tcl::mathfunc::min {*}$times]]
}
signal $server TERM
finish $server
puts -nonewline [endVisi $job]

set source ".text\n.globl main\nmain: jmp getchar@PLT\n"
set words {read write parse flush index merge scan hash pack solve}
for {set index 0} {$index < 200000} {incr index} {
    set name [lindex $words [expr {$index % 10}]]_[lindex $words [expr {$index / 10 % 10}]]_element_number_$index
    append source ".type $name,@function\n$name: ret\n.size $name,1\n"
}
exec gcc -z noexecstack [writeFile large.s $source] -o large
set job [startVisi {} run -o large.pleat -- ./large]
until {[Dg lastbucket] > 2}
ask {
    package require pleat
    pleat::theme
    update
    # The gaps between beats are the times for which the window does not answer.
    proc beat {last} {
        lappend ::gaps [expr {[set now [clock milliseconds]] - $last}]
        if {[.picker.body.procedure.tree exists Procedure/*]} {return [set ::listed 1]}
        after 1 [list after idle [list beat $now]]
    }
}
set start [clock milliseconds]
ask {Dg start * *; update; beat [clock milliseconds]}
set appearing [expr {[clock milliseconds] - $start}]
until {[info exists listed]}
set listing [expr {[clock milliseconds] - $start}]
puts "picker among 200,000 procedures: it appears in $appearing ms and has listed them after $listing ms,\
    during which it is deaf for [ask {tcl::mathfunc::max {*}$gaps}] ms at most"
ask {
    proc keystroke {key} {
        set start [clock microseconds]
        event generate [focus] <KeyPress-$key>
        update
        winfo pointerxy .
        expr {([clock microseconds] - $start) / 1000.0}
    }
}
set times [lmap key [string map {_ underscore} [split parse_hash_element_number_1872 ""]] {
    after 100
    ask "keystroke $key"
}]
if {![ask {.picker.body.procedure.tree exists Procedure/parse_hash_element_number_1872}]} {error "the picker found nothing"}
puts [format "picker among 200,000 procedures: a key takes %.0f ms at most (target 50 ms)" \
    [tcl::mathfunc::max {*}$times]]
puts -nonewline [endVisi $job]
done
