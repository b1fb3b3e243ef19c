# Checks of `msgs`, `msg_bytes` and `mpi_type_size` that hold for every MPI library. Each takes the library's commands.
source [file dirname [info script]]/harness.tcl

array set env {OMPI_ALLOW_RUN_AS_ROOT 1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM 1}
set ::mpiPrograms $::root/tests/programs/mpi

proc mpiProgram {compile source args} {
    exec {*}$compile -O2 -w -pthread $::mpiPrograms/$source -o [file rootname $source] {*}$args 2>@ stderr
    return ./[file rootname $source]
}

# The total, or "TOTAL, partial".
proc figure {report metric {procedure ""}} {
    set entry [histogram $report $metric <Machine,Process,[string trimright Procedure/$procedure /]>]
    string cat [dict get $entry total] [expr {[dict get $entry partial] ? ", partial" : ""}]
}

# Runs sends.c, and returns the cases whose figures differ from what the ranks say they owe.
proc wrongSends {compile launch args} {
    set metrics {--metric msgs --metric msg_bytes}
    foreach {- name} [regexp -all -inline -line {^CASE\((\w+)\)} [readFile $::mpiPrograms/sends.c]] {
        lappend metrics --metric msgs@Procedure/$name --metric msg_bytes@Procedure/$name
        set owed($name) {0 0}
    }
    set owed() {0 0}
    set outcome [run $::pleat run -o sends.pleat {*}$metrics -- {*}$launch -n 3 [mpiProgram $compile sends.c {*}$args]]
    if {[dict get $outcome status] != 0} {return $outcome}
    foreach {- name messages bytes} [regexp -all -inline -line {^(\w+) (\d+) (\d+)$} [dict get $outcome out]] {
        foreach key [list $name ""] {set owed($key) [lmap sum $owed($key) more [list $messages $bytes] {incr sum $more}]}
    }
    set report [report sends.pleat]
    lmap {name expected} [array get owed] {
        set measured [list [figure $report msgs $name] [figure $report msg_bytes $name]]
        if {$measured eq $expected} continue
        list $name $measured for $expected
    }
}

# Runs sends.F90, which owes {12 428}. The binding is mpif.h, mpi or mpi_f08.
proc fortranSends {compile launch binding} {
    set program [mpiProgram $compile sends.F90 {*}[dict get {
        mpif.h {-DREQUEST=integer -fallow-argument-mismatch}
        mpi {-DREQUEST=integer -DBINDING=mpi}
        mpi_f08 {-DREQUEST=type(MPI_Request) -DBINDING=mpi_f08}
    } $binding]]
    run $::pleat run -o fortran.pleat --metric msgs --metric msg_bytes -- {*}$launch -n 3 $program
    lmap metric {msgs msg_bytes} {figure [report fortran.pleat] $metric}
}

# Runs datatypes.c. Returns its status, the bytes of its datatypes, the figure for its wrong values, and how often it
# seemed to call MPI_Type_size_x.
proc typeSizes {compile launch} {
    writeFile sizes.conf {
        %begin metric packed
            functions pack
            sum (int)arg1 * mpi_type_size(arg2)
        %end
        %begin metric misused
            functions misuse
            sum mpi_type_size(arg1)
        %end
        %begin metric asked
            functions MPI_Type_size_x
        %end
    }
    set outcome [run $::pleat run -o sizes.pleat --config sizes.conf --metric packed --metric misused --metric asked -- \
        {*}$launch -n 1 [mpiProgram $compile datatypes.c]]
    list [dict get $outcome status] {*}[lmap metric {packed misused asked} {figure [report sizes.pleat] $metric}]
}
set ::rightTypeSizes [list 0 [expr {2 * 4 * 5000 * 5001 / 2 + 8}] "0, partial" 0]
