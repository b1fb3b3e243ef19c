#include "common/model/builtin_metrics.hpp"

namespace pleat {

const char* const builtin_metrics = R"(
%begin metric cpu
    units CPUs
    help Processor time; for a procedure, in its own code
    scale 1e-9
%end
%begin metric cpu_inclusive
    units CPUs
    help Processor time with the procedure on the stack
    scale 1e-9
%end
%begin metric procedure_calls
    units calls/sec
    help Calls of the procedure, counted exactly
    sum calls
%end
%begin metric wall_time
    units threads
    help Time inside the procedure, callees included, recursion counted once
    sum time
%end
%begin metric sync_wait
    units threads
    help Time waiting for locks, barriers and messages
    scale 1e-9
%end
%begin metric io_wait
    units threads
    help Time waiting for input and output
    scale 1e-9
%end
# The kernel counts the calls of the first two sums by itself. One that moves data between two descriptors is both a
# read and a write.
%begin metric io_ops
    units ops/sec
    help Reads and writes
    functions read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2
    sum calls
    functions sendfile copy_file_range
    sum 2
    functions send sendto sendmsg recv recvfrom recvmsg vmsplice sendmmsg recvmmsg
    sum calls
    functions splice tee
    sum 2
%end
%begin metric io_bytes
    units bytes/sec
    help Bytes read and written
    functions read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2
    sum result
    if result > 0
    functions sendfile copy_file_range
    sum 2 * result
    if result > 0
    functions send sendto sendmsg recv recvfrom recvmsg vmsplice
    sum result
    if result > 0
    functions splice tee
    sum 2 * result
    if result > 0
    functions sendmmsg recvmmsg
    sum mmsghdr_bytes(arg2)
    if (int)result > 0
%end
# The daemon knows which of MPI's functions send, and what each adds to these two.
%begin metric msgs
    units msgs/sec
    help Messages handed to MPI to send: point-to-point, one-sided and collective
    functions PMPI_*
%end
%begin metric msg_bytes
    units bytes/sec
    help Bytes handed to MPI to send: point-to-point, one-sided and collective
    functions PMPI_*
%end
%begin metric page_faults
    units faults/sec
    help Page faults, minor and major
%end
%begin metric context_switches
    units switches/sec
    help Context switches, voluntary or not
%end
%begin metric memory
    units bytes
    help Resident memory
    kind level
%end
%begin metric active_processes
    units processes
    help Processes being measured
    kind level
%end
%begin metric active_threads
    units threads
    help Threads being measured
    kind level
%end
%begin metric observed_cost
    units CPUs
    help Processor time that measuring costs
    scale 1e-9
%end
%begin metric instructions
    units instructions/sec
    help Instructions executed, counted exactly under pleat trace
%end
%begin metric cycles
    units cycles/sec
    help Processor cycles, where the host has hardware counters
%end
%begin metric cache_misses
    units misses/sec
    help Last-level cache misses, where the host has hardware counters
%end
%begin metric watch_hits
    units hits/sec
    help Changes that pleat watch has caught
%end
)";

} // namespace pleat
