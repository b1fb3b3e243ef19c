// The functions of MPI 5.0 that send, from the prototypes of the standard's ABI.
#include "platforms/runtimes/mpi/sends.hpp"

#include "common/text/text.hpp"

#include <algorithm>

namespace pleat::mpi {
namespace {

/// Stands also for its non-blocking (`I`, `R`), persistent (`_init`) and large-count (`_c`) forms.
struct Operation {
    std::string_view name;
    Form form;
    std::uint8_t arguments; ///< of the plain form
};

constexpr Operation point_to_point[] = {
    {"send", Form::send, 6},         {"bsend", Form::send, 6},        {"rsend", Form::send, 6},
    {"ssend", Form::send, 6},        {"sendrecv", Form::send, 12},    {"sendrecv_replace", Form::send, 9},
    {"psend", Form::partitioned, 8}, {"recv", Form::receive, 6},      {"precv", Form::receive, 8},
    {"start", Form::start, 1},       {"startall", Form::startall, 2},
};

constexpr Operation one_sided[] = {
    {"put", Form::send, 8},
    {"accumulate", Form::send, 9},
    {"get_accumulate", Form::get_accumulate, 12},
    {"fetch_and_op", Form::fetch_and_op, 7},
    {"compare_and_swap", Form::compare_and_swap, 7},
};

constexpr Operation collective[] = {
    {"barrier", Form::barrier, 1},
    {"bcast", Form::bcast, 5},
    {"gather", Form::gather, 8},
    {"gatherv", Form::gatherv, 9},
    {"scatter", Form::scatter, 8},
    {"scatterv", Form::scatterv, 9},
    {"allgather", Form::allgather, 7},
    {"allgatherv", Form::allgatherv, 8},
    {"alltoall", Form::alltoall, 7},
    {"alltoallv", Form::alltoallv, 9},
    {"alltoallw", Form::alltoallw, 9},
    {"reduce", Form::reduce, 7},
    {"allreduce", Form::allreduce, 6},
    {"scan", Form::allreduce, 6},
    {"exscan", Form::allreduce, 6},
    {"reduce_scatter", Form::reduce_scatter, 6},
    {"reduce_scatter_block", Form::reduce_scatter_block, 6},
    {"neighbor_allgather", Form::neighbor_allgather, 7},
    {"neighbor_allgatherv", Form::neighbor_allgather, 8},
    {"neighbor_alltoall", Form::neighbor_alltoall, 7},
    {"neighbor_alltoallv", Form::neighbor_alltoallv, 9},
    {"neighbor_alltoallw", Form::neighbor_alltoallw, 9},
};

/// A function that the lists lack, from an extension or a later standard, is taken to send if its name has one of
/// these words, and is not one of those that follow.
constexpr std::string_view sending_words[] = {"send",   "put",     "accumulate", "barrier", "cast",
                                              "gather", "scatter", "alltoall",   "reduce",  "scan"};
constexpr std::string_view local_functions[] = {"attr_put", "reduce_local"};

bool remove_suffix(std::string_view& name, std::string_view suffix) {
    if (!name.ends_with(suffix)) return false;
    name.remove_suffix(suffix.size());
    return true;
}

const Operation* find(std::span<const Operation> operations, std::string_view name, char nonblocking) {
    const auto found = std::ranges::find_if(operations, [&](const Operation& one) {
        return name == one.name || (name.starts_with(nonblocking) && name.substr(1) == one.name);
    });
    return found == operations.end() ? nullptr : &*found;
}

/// C's names have one capital after the prefix. Fortran's bindings, which call them, are spelled otherwise.
bool is_c_name(std::string_view name) {
    const auto is_lower = [](char letter) { return (letter >= 'a' && letter <= 'z') || letter == '_'; };
    return name.size() > 1 && !is_lower(name[0]) && std::ranges::all_of(name.substr(1), is_lower) &&
           !name.ends_with("_f");
}

std::optional<Signature> unlisted_signature(std::string_view name) {
    if (name.starts_with("file_")) return Signature{Form::file};
    const bool sends = std::ranges::any_of(sending_words, [&](auto word) { return name.find(word) != name.npos; });
    if (!sends || std::ranges::count(local_functions, name) > 0) return std::nullopt;
    return Signature{Form::unlisted};
}

} // namespace

std::optional<Signature> signature_of(std::string_view name) {
    name.remove_prefix(name.find('_') + 1);
    if (!is_c_name(name)) return std::nullopt;
    const std::string lower = lower_case(std::string(name));
    name = lower;
    const bool large_counts = remove_suffix(name, "_c");
    const bool persistent = remove_suffix(name, "_init");

    const Operation* const with_group = find(collective, name, 'i');
    const Operation* operation = with_group ? with_group : find(point_to_point, name, 'i');
    if (!operation) operation = find(one_sided, name, 'r');
    if (!operation) return unlisted_signature(name);
    if (operation->form == Form::receive && !persistent) return std::nullopt;
    // The request comes last, and in a collective after an info.
    const int added = !persistent ? 0 : with_group ? 2 : 1;
    return Signature{operation->form, static_cast<std::uint8_t>(operation->arguments + added), persistent,
                     large_counts};
}

} // namespace pleat::mpi
