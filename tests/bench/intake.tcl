# Taking in 100,000 series over sockets and storing them, beside Prometheus.
source [file dirname [info script]]/hosts/synthetic.tcl

set hosts 10
set series 100000

proc pleatFigures {} {
    set job [syntheticRun $::hosts 1]
    after 1500
    set empty [heapBytes [pidOf $job]]
    finish $job

    set job [syntheticRun $::hosts [expr {$::series / $::hosts}]]
    set joined [clock milliseconds]
    after 2500
    set early [heapBytes [pidOf $job]]
    set earlyBuckets [expr {([clock milliseconds] - $joined) / 100.0}]
    set cores [coresUsed [pidOf $job] 9.6]
    set perBucket [expr {([heapBytes [pidOf $job]] - $early) / 96.0 / $::series}]
    finish $job
    list [expr {10 * $::series / $cores}] $perBucket [expr {($early - $empty) / $::series - $perBucket * $earlyBuckets}]
}

proc serveScrape {channel - -} {
    fconfigure $channel -translation binary
    while {[string trim [gets $channel]] ne ""} {}
    puts -nonewline $channel "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n$::page"
    close $channel
    incr ::scrapes
}

proc prometheusFigures {} {
    for {set i 0} {$i < $::series / $::hosts} {incr i} {append ::page "calls_total{procedure=\"procedure$i\"} $i\n"}
    set targets [lmap _ [lrepeat $::hosts {}] {
        string cat '127.0.0.1:[lindex [fconfigure [socket -server serveScrape -myaddr 127.0.0.1 0] -sockname] 2]'
    }]
    writeFile prometheus.yml "scrape_configs: \[{job_name: hosts, scrape_interval: 1s, static_configs: \[{targets: \[[join $targets ,]\]}\]}\]"
    set job [spawn prometheus --config.file=prometheus.yml --storage.tsdb.path=series --web.listen-address=127.0.0.1:0]
    set ::scrapes 0
    while {$::scrapes < 4 * $::hosts} {vwait ::scrapes}
    set before [cpuSeconds [pidOf $job]]
    while {$::scrapes < 12 * $::hosts} {vwait ::scrapes}
    list [expr {8 * $::series / ([cpuSeconds [pidOf $job]] - $before)}] [expr {[heapBytes [pidOf $job]] / $::series}]
}

lassign [pleatFigures] pleatRate perBucket perHistogram
lassign [prometheusFigures] prometheusRate perSeries
puts [format "pleat       %5.1f M samples per CPU-second; %.1f bytes a bucket, %.0f a histogram (targets 8 and 300)" \
    [expr {$pleatRate / 1e6}] $perBucket $perHistogram]
puts [format "Prometheus  %5.1f M samples per CPU-second; %d bytes a series" [expr {$prometheusRate / 1e6}] $perSeries]
puts [format "ratio       %5.1f (target 10)" [expr {$pleatRate / $prometheusRate}]]
done
