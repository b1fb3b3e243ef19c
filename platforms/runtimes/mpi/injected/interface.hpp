#pragma once

#include <cstdint>

// What pleatd shares with the code that it injects into an MPI program to work out the sizes of messages.
namespace pleat::mpi {

/// The functions of one form have what a message's size depends on in the same arguments.
enum class Form : std::uint8_t {
    send,
    partitioned,
    receive, ///< a persistent one, whose starts must be told from those of sends
    start,
    startall,
    get_accumulate,
    fetch_and_op,
    compare_and_swap,
    barrier,
    bcast,
    gather,
    gatherv,
    scatter,
    scatterv,
    allgather,
    allgatherv,
    alltoall,
    alltoallv,
    alltoallw,
    reduce,
    allreduce,
    reduce_scatter,
    reduce_scatter_block,
    neighbor_allgather,
    neighbor_alltoall,
    neighbor_alltoallv,
    neighbor_alltoallw,
    file,     ///< sends nothing for the program, but may call the others
    unlisted, ///< seems to send, and so makes the figures partial
};

constexpr int most_arguments = 12;

struct Signature {
    Form form = Form::unlisted;
    std::uint8_t arguments : 4 = 0;
    bool persistent : 1 = false; ///< it only makes a request, which its last argument receives
    bool large_counts : 1 = false;
};

/// Says what handles are, and what values constants have.
enum class Abi : std::uint8_t { unknown, mpich, open_mpi, standard };

struct Constants {
    std::uint64_t in_place = 0;
    std::uint64_t no_op = 0;
    std::int32_t root = 0;
    std::int32_t cart = 0;
    std::int32_t graph = 0;
};

/// The addresses of the library's public functions that are asked, or 0. They are local, and change nothing.
struct Queries {
    std::uint64_t type_size = 0;
    std::uint64_t type_size_x = 0;
    std::uint64_t comm_rank = 0;
    std::uint64_t comm_size = 0;
    std::uint64_t comm_remote_size = 0;
    std::uint64_t comm_test_inter = 0;
    std::uint64_t topo_test = 0;
    std::uint64_t cartdim_get = 0;
    std::uint64_t cart_shift = 0;
    std::uint64_t graph_neighbors_count = 0;
    std::uint64_t dist_graph_neighbors_count = 0;
    std::uint64_t initialized = 0;
    std::uint64_t finalized = 0;
};

/// One library in one process. It follows the injected code in memory.
struct LibraryFacts {
    Abi abi = Abi::unknown;
    /// Its code cannot be told from its callers', so a call is its own if it is made within another.
    bool linked_in = false;
    Constants constants;
    Queries queries;
    std::uint64_t null_datatype = 0; ///< these two are Open MPI's
    std::uint64_t datatype_class = 0;
    std::uint64_t request_table = 0;
};

constexpr int request_table_bits = 16;
constexpr std::uint64_t request_table_size = std::uint64_t{16} << request_table_bits;

/// What a probe asks of the injected code. It fits a register.
struct Order {
    enum class Step : std::uint8_t { note_call, lose_call, count_messages, count_bytes, type_size };

    Step step = Step::note_call;
    Signature signature;
    /// From 1. Changes after each time without probes, in which requests may have been made anew.
    std::uint8_t epoch = 0;
    std::uint32_t calls = 0; ///< the cell in which the thread notes its calls
};

} // namespace pleat::mpi
