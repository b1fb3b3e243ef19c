#include "platforms/runtimes/sanitizers/leak_sanitizer.hpp"

#include <algorithm>

namespace pleat::lsan {
namespace {

std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

/// A runtime that is linked in need have no symbols, but it starts before all constructors, as little else does.
bool holds_runtime(const ElfFile& file) {
    return file.section(".preinit_array") && std::ranges::any_of(file.segments(), [](const Segment& segment) {
               return !segment.writable && as_text(segment.bytes).find("LeakSanitizer") != std::string_view::npos;
           });
}

} // namespace

bool is_named_in(std::string_view names) {
    return std::ranges::any_of(std::array{"libasan.so", "liblsan.so", "libclang_rt.asan", "__lsan_do_leak_check"},
                               [&](const char* name) { return names.find(name) != names.npos; });
}

bool is_used_by(const ElfFile& program) {
    const Section* const names = program.section(".dynstr");
    return (names && is_named_in(as_text(names->bytes))) || holds_runtime(program);
}

} // namespace pleat::lsan
