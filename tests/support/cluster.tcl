# The harness, and hosts to go with it: each has a network namespace, a name, a clock offset and a real sshd.
#
# A script that sources this starts again as the user `tester` in namespaces of its own. So it needs no root, its
# traffic cannot leave, and all its processes end with it.
if {![info exists env(PLEAT_IN_CLUSTER)]} {
    set env(PLEAT_IN_CLUSTER) 1
    # The shell, as the first process, reaps the orphans.
    exit [catch {
        exec unshare --map-user=1000 --map-group=1000 --keep-caps --net --mount --uts --pid --mount-proc --kill-child \
            sh -c {"$@"; exit} sh [info nameofexecutable] $argv0 {*}$argv >@ stdout 2>@ stderr
    }]
}
source [file dirname [info script]]/harness.tcl

set env(PATH) $::build/bin:$env(PATH):/usr/sbin:/sbin
set env(HOME) $::scratch
set env(USER) [set env(LOGNAME) tester]
set ::sshPort 2222
# Goes before a command that should have no more rights than any user.
set ::plainly {setpriv --ambient-caps=-all --inh-caps=-all}

proc Overlay {path text} {exec mount --bind [writeFile $::scratch/[file tail $path] $text] $path}

proc SetUpCluster {} {
    Overlay /etc/passwd "tester:x:1000:1000::$::scratch:/bin/bash\n"
    Overlay /etc/group "tester:x:1000:\n"
    Overlay /etc/hosts "127.0.0.1 localhost\n10.0.0.1 head\n"
    Overlay /etc/nsswitch.conf "passwd: files\ngroup: files\nhosts: files\n"
    exec hostname head
    exec ip -batch - << {
        link set lo up
        link add name switch type bridge
        address add 10.0.0.1/24 dev switch
        link set dev switch up
    }
    file mkdir .ssh
    exec ssh-keygen -q -t ed25519 -N "" -f .ssh/id_ed25519
    writeFile .ssh/known_hosts "* [readFile .ssh/id_ed25519.pub]"
    exec chmod 600 [writeFile .ssh/config "Port $::sshPort\nBatchMode yes\nKexAlgorithms curve25519-sha256\n"]
    writeFile sshd_config [subst {
        HostKey $::scratch/.ssh/id_ed25519
        AuthorizedKeysFile .ssh/id_ed25519.pub
        Port $::sshPort
        StrictModes no
        PidFile none
        LogLevel ERROR
        SetEnv PATH=$::env(PATH)
    }]
}
SetUpCluster

# Makes another name for a host's address.
proc addName {name address} {exec cat >> /etc/hosts << "$address $name\n"}

# Returns its address. Its monotonic clock is `offset` seconds ahead.
proc addHost {name offset} {
    set address 10.0.0.[expr {[incr ::hostCount] + 1}]
    addName $name $address
    set job [spawn unshare --net --uts --time --monotonic=$offset --fork sh -c {echo $$; read _}]
    set ::hostHolder($name) [expect $job out {^(\d+)$}]
    exec ip link add name to-$name up master switch type veth peer name eth0 netns $::hostHolder($name)
    exec {*}[on $name] sh -ec "hostname $name; ip link set lo up; ip address add $address/24 dev eth0; ip link set eth0 up"
    # It goes into the background once it listens.
    exec {*}[on $name] {*}$::plainly /usr/sbin/sshd -f $::scratch/sshd_config -E $::scratch/sshd.log
    return $address
}

# Goes before a command that should run on that host.
proc on {host} {list nsenter --target $::hostHolder($host) --net --uts --time --preserve-credentials}

# Packets vanish, and neither end is told.
proc partition {host} {exec ip link set dev to-$host nomaster}
proc heal {host} {exec ip link set dev to-$host master switch}
# Resets the host's TCP connections with the given port of its own or of the other end.
# Returns 1 if there was a connection to reset.
proc resetConnections {host port} {
    string match *ESTAB* [exec {*}[on $host] ss --kill --tcp "( sport = :$port or dport = :$port )"]
}

# The host names of the daemons there. For a moment other processes are called pleatd too: the one that ssh starts to
# make a broken connection again, and a sanitizer's leak check.
proc daemonsOn {host} {
    lsort [lmap pid [processesOn $host pleatd] {
        if {[catch {list [readFile /proc/$pid/cmdline] [readFile /proc/[lindex [readFile /proc/$pid/stat] 3]/comm]} facts]} continue
        lassign [split [lindex $facts 0] \0] - option name
        if {$option ne "--name" || [lindex $facts 1] eq "pleatd\n"} continue
        set name
    }]
}

# The ids of this script's processes on that host with that name.
proc processesOn {host name} {
    set namespace [file readlink /proc/$::hostHolder($host)/ns/uts]
    lmap folder [glob /proc/\[0-9\]*] {
        if {[catch {expr {[readFile $folder/comm] eq "$name\n" && [file readlink $folder/ns/uts] eq $namespace}} is]
            || !$is} continue
        file tail $folder
    }
}
