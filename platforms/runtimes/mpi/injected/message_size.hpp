#pragma once

#include "platforms/runtimes/mpi/injected/interface.hpp"

namespace pleat::mpi {

/// A message's bytes, or one of the following.
using Size = std::int64_t;
constexpr Size no_message = -1;
constexpr Size unknown_size = -2;
constexpr Size maybe_message = -3;

using Handle = std::uint64_t;

/// An element of an array of handles, which in MPICH are `int`.
inline Handle handle_at(Abi abi, std::uint64_t array, std::int64_t index) {
    if (abi == Abi::mpich) return reinterpret_cast<const std::uint32_t*>(array)[index];
    return reinterpret_cast<const Handle*>(array)[index];
}

/// Calls one of the library's functions, and returns whether that went well.
template <class... Arguments>
bool ask(std::uint64_t function, Arguments... arguments) {
    return function != 0 && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

inline Size type_size(const Queries& queries, Handle datatype) {
    if (Size size = 0; ask(queries.type_size_x, datatype, &size)) return size < 0 ? unknown_size : size;
    int size = 0;
    return ask(queries.type_size, datatype, &size) && size >= 0 ? size : unknown_size;
}

/// What a call that has succeeded gave MPI to send.
///
/// The library is asked only about the arguments that the standard makes significant on this rank. It has just
/// accepted those, so no question can raise an error.
class MessageSize {
public:
    MessageSize(const LibraryFacts& library, Signature signature, const std::uint64_t* arguments)
        : library_(library), queries_(library.queries), signature_(signature), arguments_(arguments) {}

    /// 0 for a message of any size, without a question to the library.
    Size at_least() const {
        switch (signature_.form) {
        case Form::send: return to_rank(3);
        case Form::partitioned:
        case Form::compare_and_swap: return to_rank(4);
        case Form::get_accumulate: return unless_no_op(10, to_rank(6));
        case Form::fetch_and_op: return unless_no_op(5, to_rank(3));
        case Form::receive:
        case Form::file: return no_message;
        case Form::unlisted: return maybe_message;
        default: return 0;
        }
    }

    Size exact() {
        if (const Size least = at_least(); least < 0) return least;
        const Size size = contribution();
        return failed_ ? unknown_size : size;
    }

private:
    /// The numbers are the places of arguments, from 0.
    Size contribution() {
        switch (signature_.form) {
        case Form::send:
        case Form::get_accumulate:
        case Form::neighbor_allgather: return buffer(1, 2);
        case Form::partitioned: return bytes(integer(1) * static_cast<Size>(arguments_[2]), 3);
        case Form::fetch_and_op: return bytes(1, 2);
        case Form::compare_and_swap: return bytes(2, 3);
        case Form::bcast: return is_root(3, 4) ? buffer(1, 2) : 0;
        case Form::gather: return in_roots_group(6) ? 0 : in_place() ? buffer(4, 5) : buffer(1, 2);
        case Form::gatherv: return in_roots_group(7) ? 0 : in_place() ? own_block(4, 6, 8) : buffer(1, 2);
        case Form::scatter: return is_root(6, 7) ? buffer(1, 2) * peers(7) : 0;
        case Form::scatterv: return is_root(7, 8) ? blocks(1, 3, peers(8)) : 0;
        case Form::allgather: return in_place() ? buffer(4, 5) : buffer(1, 2);
        case Form::allgatherv: return in_place() ? own_block(4, 6, 7) : buffer(1, 2);
        case Form::alltoall: return (in_place() ? buffer(4, 5) : buffer(1, 2)) * peers(6);
        case Form::alltoallv: return in_place() ? blocks(5, 7, peers(8)) : blocks(1, 3, peers(8));
        case Form::alltoallw: return in_place() ? typed_blocks(5, 7, peers(8)) : typed_blocks(1, 3, peers(8));
        case Form::reduce: return in_roots_group(5) ? 0 : buffer(2, 3);
        case Form::allreduce: return buffer(2, 3);
        case Form::reduce_scatter: return blocks(2, 3, number(queries_.comm_size, 5));
        case Form::reduce_scatter_block: return buffer(2, 3) * number(queries_.comm_size, 5);
        case Form::neighbor_alltoall: return over_neighbours(6, [&](int) { return buffer(1, 2); });
        case Form::neighbor_alltoallv: return over_neighbours(8, [&](int i) { return bytes(count_at(1, i), 3); });
        case Form::neighbor_alltoallw: return over_neighbours(8, [&](int i) { return typed_block(1, 3, i); });
        default: return 0;
        }
    }

    int integer(int argument) const { return static_cast<int>(arguments_[argument]); }

    Size count_at(int counts, int index) const {
        if (signature_.large_counts) return reinterpret_cast<const Size*>(arguments_[counts])[index];
        return reinterpret_cast<const int*>(arguments_[counts])[index];
    }

    /// The only negative rank that can be sent to is MPI_PROC_NULL, whatever its value.
    Size to_rank(int rank) const { return integer(rank) < 0 ? no_message : 0; }

    /// With MPI_NO_OP the call only gets.
    Size unless_no_op(int op, Size size) const {
        if (library_.abi == Abi::unknown) return maybe_message;
        const Handle handle = library_.abi == Abi::mpich ? static_cast<std::uint32_t>(arguments_[op]) : arguments_[op];
        return handle == library_.constants.no_op ? no_message : size;
    }

    bool knows_constants() {
        if (library_.abi == Abi::unknown) failed_ = true;
        return !failed_;
    }

    bool in_place() { return knows_constants() && arguments_[0] == library_.constants.in_place; }

    /// Of an intercommunicator, where it passes MPI_ROOT or MPI_PROC_NULL.
    bool in_roots_group(int root) const { return integer(root) < 0; }

    bool is_root(int root, int comm) {
        if (in_roots_group(root)) return knows_constants() && integer(root) == library_.constants.root;
        return number(queries_.comm_test_inter, comm) == 0 && number(queries_.comm_rank, comm) == integer(root);
    }

    template <class... Arguments>
    void query(std::uint64_t function, Arguments... arguments) {
        failed_ = failed_ || !ask(function, arguments...);
    }

    int number(std::uint64_t function, int comm) {
        int answer = 0;
        query(function, arguments_[comm], &answer);
        return answer;
    }

    int peers(int comm) {
        return number(number(queries_.comm_test_inter, comm) ? queries_.comm_remote_size : queries_.comm_size, comm);
    }

    Size bytes_of(Size count, Handle datatype) {
        if (count <= 0 || failed_) return 0;
        const Size size = type_size(queries_, datatype);
        failed_ = size < 0;
        return count * size;
    }

    Size bytes(Size count, int type) { return bytes_of(count, arguments_[type]); }

    Size buffer(int count, int type) {
        return bytes(signature_.large_counts ? static_cast<Size>(arguments_[count]) : integer(count), type);
    }

    Size own_block(int counts, int type, int comm) {
        return bytes(count_at(counts, number(queries_.comm_rank, comm)), type);
    }

    Size blocks(int counts, int type, int length) {
        Size elements = 0;
        for (int i = 0; i < length; ++i) elements += count_at(counts, i);
        return bytes(elements, type);
    }

    Size typed_block(int counts, int types, int index) {
        const Size count = count_at(counts, index);
        return count > 0 ? bytes_of(count, handle_at(library_.abi, arguments_[types], index)) : 0;
    }

    Size typed_blocks(int counts, int types, int length) {
        Size sum = 0;
        for (int i = 0; i < length; ++i) sum += typed_block(counts, types, i);
        return sum;
    }

    /// The sum over the places of the neighbours that it sends to.
    Size over_neighbours(int comm, const auto& block) {
        if (!knows_constants()) return 0;
        const int topology = number(queries_.topo_test, comm);
        if (topology == library_.constants.cart) return over_grid_neighbours(comm, block);
        int sources = 0, destinations = 0, weighted = 0;
        if (topology == library_.constants.graph)
            query(queries_.graph_neighbors_count, arguments_[comm], number(queries_.comm_rank, comm), &destinations);
        else
            query(queries_.dist_graph_neighbors_count, arguments_[comm], &sources, &destinations, &weighted);
        Size sum = 0;
        for (int i = 0; i < destinations; ++i) sum += block(i);
        return sum;
    }

    /// Beyond a grid's edge lies MPI_PROC_NULL.
    Size over_grid_neighbours(int comm, const auto& block) {
        Size sum = 0;
        for (int dimension = number(queries_.cartdim_get, comm); dimension-- > 0;) {
            int below = -1, above = -1;
            query(queries_.cart_shift, arguments_[comm], dimension, 1, &below, &above);
            if (below >= 0) sum += block(2 * dimension);
            if (above >= 0) sum += block(2 * dimension + 1);
        }
        return sum;
    }

    const LibraryFacts& library_;
    const Queries& queries_;
    Signature signature_;
    const std::uint64_t* arguments_;
    bool failed_ = false;
};

} // namespace pleat::mpi
