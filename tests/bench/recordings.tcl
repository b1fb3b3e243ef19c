# What a whole short run takes, and how fast recordings are read.
source [file join [file dirname [info script]] .. support harness.tcl]

proc milliseconds {turns args} {
    set times [lmap - [lrepeat $turns {}] {lindex [time {exec {*}$args >& /dev/null}] 0}]
    expr {[tcl::mathfunc::min {*}$times] / 1000.0}
}

exec gcc -O2 [writeFile trivial.c {__attribute__((noipa)) int f(int x) { return x * x / 3; } int main(void) { return f(0); }}] -o trivial
puts [format "pleat run --time f of a trivial program: %.1f ms; uftrace record: %.1f ms (target: no longer)" \
    [milliseconds 20 $pleat run --time f -- ./trivial] [milliseconds 20 uftrace record --no-libcall -P f ./trivial]]

# Narrow buckets fill a recording in seconds as the default ones do in minutes.
writeFile work.sql {
    CREATE TABLE t AS SELECT value AS id, hex(randomblob(20)) AS word FROM generate_series(1, 1500000);
    CREATE INDEX words ON t(word);
    SELECT count(DISTINCT substr(word, 1, 5)) FROM t;
}
run $pleat run -o usual.pleat --bin-width 0.002 -- sqlite3 :memory: ".read work.sql"
regexp {"last_bucket": (\d+)} [set json [exec $pleat report usual.pleat --format json]] -> last
puts "a recording of [regexp -all {"metric"} $json] histograms of [incr last] buckets takes [expr {[file size usual.pleat] / 1024}] KiB"
foreach format {text json csv folded} {
    puts [format "pleat report --format %s: %.0f ms (target 100 ms)" $format [milliseconds 5 $pleat report usual.pleat --format $format]]
}
puts [format "pleat diff: %.0f ms" [milliseconds 5 $pleat diff usual.pleat usual.pleat]]
done
