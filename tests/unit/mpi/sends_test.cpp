#include "common/files.hpp"
#include "platforms/runtimes/mpi/injected/request_table.hpp"
#include "platforms/runtimes/mpi/sends.hpp"

#include <catch2/catch.hpp>
#include <regex>

using namespace pleat;
using namespace pleat::mpi;

namespace {

/// The parameters of each function that MPICH's headers declare.
std::map<std::string, std::vector<std::string>> prototypes() {
    const std::string header = read_whole_file("/usr/include/x86_64-linux-gnu/mpich/mpi_proto.h", 1 << 24);
    const std::string start = "\nint PMPI_";
    const std::regex parameter("[^,]+");
    std::map<std::string, std::vector<std::string>> found;
    for (std::size_t at = 0; (at = header.find(start, at)) != header.npos; ++at) {
        const std::size_t name = header.find('P', at), open = header.find('(', at);
        const std::string list = header.substr(open + 1, header.find(')', open) - open - 1);
        found[header.substr(name, open - name)] = {std::sregex_token_iterator(list.begin(), list.end(), parameter), {}};
    }
    return found;
}

} // namespace

TEST_CASE("the list of sends agrees with the prototypes of MPI 4") {
    const auto all = prototypes();
    REQUIRE(all.size() > 500);
    for (const auto& [name, parameters] : all) {
        const std::string function = name;
        CAPTURE(function);
        const auto signature = signature_of(name);
        const bool has_data = parameters[0].starts_with("const void *") && parameters[0].ends_with("sendbuf");
        if (has_data) REQUIRE(signature);
        if (!signature || signature->form == Form::file) continue;
        CHECK(signature->form != Form::unlisted);
        CHECK(signature->large_counts == name.ends_with("_c"));
        const bool nonblocking = parameters.back().ends_with("*request") && signature->form != Form::start;
        // A status takes the place of the request in the blocking form of an exchange.
        const bool adds_request = nonblocking && !signature->persistent && name.find("sendrecv") == name.npos;
        CHECK(signature->arguments + std::size_t{adds_request} == parameters.size());
        if (signature->persistent) CHECK(nonblocking);
    }
}

TEST_CASE("other names are no sends, or are known to be unlisted") {
    for (const char* name : {"PMPI_Get", "PMPI_Rget", "PMPI_Irecv", "PMPI_Pready", "PMPI_Win_start", "PMPI_Send_f",
                             "PMPI_Send_f08", "PMPI_SEND", "PMPI_Session_init", "PMPI_"})
        CHECK(!signature_of(name));
    CHECK(signature_of("PMPIX_Stream_isend_c").value().form == Form::unlisted);
    CHECK(signature_of("PMPIX_Bcast_init").value().form == Form::bcast);
}

TEST_CASE("the table of requests forgets with each epoch, and when full leaves requests unknown") {
    std::vector<std::uint64_t> memory(request_table_size / sizeof(std::uint64_t));
    const auto address = reinterpret_cast<std::uint64_t>(memory.data());
    const RequestTable first(address, 1), second(address, 2);
    const auto request = [](Size number) { return 0x7f12'3456'0000 + 0x300 * static_cast<Handle>(number); };
    constexpr Size fitting = 30'000, too_many = 70'000;
    for (Size i = 0; i < too_many; ++i) first.set(request(i), i);
    Size wrong = 0;
    for (Size i = 0; i < too_many; ++i)
        if (const Size size = first.get(request(i)); size != i && (i < fitting || size != maybe_message)) ++wrong;
    CHECK(wrong == 0);
    CHECK(second.get(request(5)) == maybe_message);
    second.set(request(5), 8);
    second.set(request(5), no_message);
    CHECK(second.get(request(5)) == no_message);
}
