#pragma once

#include "common/error.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace pleat {
class Store;
}

namespace pleat::fuzz {

using Inputs = std::vector<std::string>;

/// Defining one adds it to the program.
struct Fuzzer {
    /// Throws Error to refuse its input, which it must not do to a seed. Any other failure is a finding.
    using Run = void (*)(std::string_view input);

    Fuzzer(const char* name, Run to_run, Inputs (*to_seed)());

    Run run;
    Inputs (*seeds)();
};

/// Aborts unless the property holds, and names the caller.
void require(bool property, const char* file = __builtin_FILE(), int line = __builtin_LINE());

/// Whether `work` goes through without an Error.
template <class Work>
bool accepts(Work work) {
    try {
        work();
        return true;
    } catch (const Error&) {
        return false;
    }
}

/// An input is a list of pieces with a mark between them, not lengths, so that a mutation can change a piece's size.
inline constexpr std::string_view piece_mark = "\xfe\xfd|\n";
/// There is always at least one.
std::vector<std::string_view> pieces(std::string_view input, std::string_view mark = piece_mark);
std::string from_pieces(const Inputs& parts);
/// Takes one byte off the front; 0 if there is none.
unsigned take_byte(std::string_view& input);

/// Writes a file in the current folder, which is a scratch folder, and returns its name.
std::string scratch_file(const std::string& name, std::string_view bytes);
std::string fixture(const std::string& name);

/// No socket carries data in this program. It receives these next, one at a time, and then the stream's end.
void expect_to_receive(const Inputs& chunks);
/// What it has sent since that call.
const std::string& bytes_sent();

/// Makes every report, and every answer to a visi, that there is for a store.
void present(const Store& store);

} // namespace pleat::fuzz
