# Real programs with real work to do.

proc sqliteWork {} {
    list sqlite3 :memory: {
        create table t(a integer primary key, b text, c real);
        with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000)
            insert into t select i, printf('%x-%d', i * 2654435761 % 100003, i), i * 0.37 from n;
        create index by_b on t(b);
        select count(*), sum(c), max(b), json_group_array(a) filter (where a < 4) from t;
        select substr(b, 1, 1) k, avg(c), rank() over (order by avg(c)) from t group by k;
    }
}

proc pythonWork {} {
    list /usr/bin/python3 -c {
import decimal, json, re, subprocess, threading, zlib
table = {str(i): [i, i * 0.5, "x" * (i % 7)] for i in range(20000)}
text, found = json.dumps(table), []
threads = [threading.Thread(target=lambda: found.append(len(re.findall(r"\d+\.5", text)))) for _ in range(3)]
for thread in threads: thread.start()
for thread in threads: thread.join()
print(json.loads(text) == table, found, zlib.crc32(zlib.compress(text.encode())), decimal.Decimal(2).sqrt())
print(subprocess.check_output(["echo", "child"]))
}
}

# Its output has no timings.
proc lammpsWork {} {
    list lmp -log none -screen none -in [writeFile melt.in {
        lattice fcc 0.8442
        region box block 0 6 0 6 0 6
        create_box 1 box
        create_atoms 1 box
        mass 1 1.0
        velocity all create 3.0 87287
        pair_style lj/cut 2.5
        pair_coeff 1 1 1.0 1.0 2.5
        fix 1 all nve
        run 100
        print "$(pe) $(temp) $(press)" append /dev/stdout
    }]
}

# Returns the job, once it takes commands on redis.sock.
proc startRedis {args} {
    set server [spawn {*}$args redis-server --port 0 --unixsocket $::scratch/redis.sock --save {}]
    expect $server out {(?i)ready to accept}
    return $server
}

proc redis {args} {exec redis-cli -s $::scratch/redis.sock {*}$args}

proc stopRedis {server} {
    redis shutdown nosave
    finish $server
}

# The whole program's procedure_calls and wall_time in one module ("" for the executable), by name. Each is a dict of
# total and partial. It reads the recording's JSON line by line, as a parser in Tcl takes minutes for so many.
proc probedProcedures {recording module} {
    set found {procedure_calls {} wall_time {}}
    set path [expr {$module eq "" ? "" : "\"$module\", "}]
    foreach line [split [exec $::pleat report $recording --format json] \n] {
        if {![regexp {^\s*\{"metric": "(procedure_calls|wall_time)"} $line -> metric]} continue
        set start [string first "\"Procedure\": \[$path\"" $line]
        if {$start < 0 || ![regexp -start [expr {$start + 14 + [string length $path]}] \
                {\A"((?:[^"\\]|\\.)*)"\]\}, "total": ([^,]*),.*"partial": (\w+)} $line -> name total partial]} continue
        dict set found $metric $name [dict create total $total partial $partial]
    }
    return $found
}

# The share of those procedures that nothing is left out of.
proc wholeShare {procedures} {
    expr {double([dict size [dict filter $procedures value {*partial false}]]) / [dict size $procedures]}
}

# An assembler file of 200,000 C++ functions, library::f100000 to library::f299999, to link with a program.
proc manyFunctions {{count 200000}} {
    set functions [open many.s w]
    for {set i 100000} {$i < 100000 + $count} {incr i} {
        set name _ZN7library7f${i}Ev
        puts $functions ".type $name, @function\n.p2align 4\n$name: .cfi_startproc\nmov \$0, %eax\nret\n.cfi_endproc\n.size $name, .-$name"
    }
    puts $functions ".section .note.GNU-stack"
    close $functions
    return many.s
}
