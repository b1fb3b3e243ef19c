# The time to answer a question that the run did not ask, from the start of `pleat report` to its end.
source [file dirname [info script]]/../support/harness.tcl
source $root/tests/support/costs.tcl

proc timeQuestions {name file procedure seconds} {
    puts [format "%s: %.1f MB" $name [expr {[file size $file] / 1e6}]]
    set stretch [list --from [expr {0.2501 * $seconds}] --to [expr {0.7501 * $seconds}]]
    foreach {label words} [list \
        "no question" {} \
        "a procedure by thread" [list --metric cpu_inclusive@Process/*/*,Procedure/$procedure] \
        "the same, for half the run" [list --metric cpu_inclusive@Process/*/*,Procedure/$procedure {*}$stretch] \
        "all procedures by process" {--metric cpu@Process/*,Procedure/*} \
        "stacks, for half the run" [list --format folded {*}$stretch]] {
        puts [format "  %-28s %s" $label [timeAndMemory 3 $::pleat report $file {*}$words]]
    }
}

writeFile work.sql {
    CREATE TABLE t AS SELECT value AS id, hex(randomblob(20)) AS word FROM generate_series(1, 1500000);
    CREATE INDEX words ON t(word);
    SELECT count(DISTINCT substr(word, 1, 5)) FROM t;
}
run $pleat run -o usual.pleat --bin-width 0.002 -- sqlite3 :memory: ".read work.sql"
timeQuestions "sqlite3 (target 100 ms)" usual.pleat libsqlite3.so.0/sqlite3_step [total [report usual.pleat] cpu]

foreach {name threads seconds} {"a month" 4 2592000 "1,000 threads" 1000 199} {
    exec $build/tests/synthetic_recording $threads.pleat 200 $threads $seconds sampled
    timeQuestions "$name, 3 million samples taken (target 1 s)" $threads.pleat app::Solver::step1 $seconds
}
done
