# What it costs to write recordings, and to read them with each command, at the usual size and far beyond it.
source [file dirname [info script]]/../support/harness.tcl
source $root/tests/support/costs.tcl

# Narrow buckets fill a recording in seconds as the default ones do in minutes.
writeFile work.sql {
    CREATE TABLE t AS SELECT value AS id, hex(randomblob(20)) AS word FROM generate_series(1, 1500000);
    CREATE INDEX words ON t(word);
    SELECT count(DISTINCT substr(word, 1, 5)) FROM t;
}
run $pleat run -o usual.pleat --bin-width 0.002 -- sqlite3 :memory: ".read work.sql"
regexp {"last_bucket": (\d+)} [set json [exec $pleat report usual.pleat --format json]] -> last
writeFile sum.tcl {proc DgEndCallback {} {Dg sum 0 0}}

proc timeReading {file turns} {
    foreach format {text json csv folded} {
        puts [format "  %-24s %s" "report --format $format" [timeAndMemory $turns $::pleat report $file --format $format]]
    }
    puts [format "  %-24s %s" diff [timeAndMemory $turns $::pleat diff $file $file]]
    puts [format "  %-24s %s" "view, with a script" [timeAndMemory $turns $::pleat view $file --no-gui --visi sum.tcl]]
    file delete $file
}

puts [format "sqlite3: %d histograms of %d buckets, %.1f MB (target: a report in 100 ms)" \
    [regexp -all {"metric"} $json] [incr last] [expr {[file size usual.pleat] / 1e6}]]
timeReading usual.pleat 5

# These are saved once a second, by a clock that does not wait.
foreach {name procedures threads seconds turns} {
    "a month, 15 folds" 200 4 2592000 3
    "1,000 threads" 200 1000 199 3
    "200,000 functions, 60 buckets" 200000 4 6 1
    "100,000 histograms, 995 buckets, a fold" 100000 4 199 1
} {
    lassign [exec $build/tests/synthetic_recording made.pleat $procedures $threads $seconds live] fold save written
    puts [format "%s: %.1f MB, %.0f kB written a second; the run waits up to %.1f ms for a fold and %.1f ms for a save" \
        $name [expr {[file size made.pleat] / 1e6}] [expr {$written / 1e3}] $fold $save]
    timeReading made.pleat $turns
}
done
