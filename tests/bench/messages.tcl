# What counting adds to an MPI message, beside a wrapper that is linked in through the profiling interface.
source [file dirname [info script]]/../support/messages.tcl

set env(UCX_TLS) self,sm
file rename [mpiProgram mpicc.mpich exchanges.c -DWRAPPED] wrapped
set plain [mpiProgram mpicc.mpich exchanges.c]
set monitor [list $pleat run -o /dev/null]

foreach {what command} [list "No counting" $plain "A PMPI wrapper" ./wrapped \
    "pleat, msgs" [list {*}$monitor --metric msgs -- $plain] \
    "pleat, msg_bytes" [list {*}$monitor --metric msg_bytes -- $plain] \
    "pleat, both" [list {*}$monitor --metric msgs --metric msg_bytes -- $plain]] {
    set times [lmap round {1 2 3} {string trim [dict get [run {*}$command] out]}]
    puts [format "%-20s %7.1f ns for an exchange with itself" $what [tcl::mathfunc::min {*}$times]]
}

done
