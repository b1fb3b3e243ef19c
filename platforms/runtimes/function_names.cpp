#include "platforms/runtimes/function_names.hpp"

#include "common/text/text.hpp"

#include <algorithm>
#include <climits>

namespace pleat {
namespace {

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

std::string safe_name(std::string_view text) {
    if (text.empty()) return "<unnamed>";
    if (text == each_child) return "<*>";
    std::string name = printable(text.substr(0, 2 * FunctionNames::longest_name));
    if (name.size() <= FunctionNames::longest_name) return name;
    constexpr std::string_view ellipsis = "…";
    std::size_t end = FunctionNames::longest_name - ellipsis.size();
    while (continues_character(name[end])) --end;
    return name.substr(0, end).append(ellipsis);
}

} // namespace

std::string FunctionNames::node_of_file(std::string node, const std::string& file) const {
    std::size_t start = file.size();
    const auto take_folder = [&] {
        const std::size_t slash = start < 2 ? file.npos : file.rfind('/', start - 2);
        start = slash == file.npos ? 0 : slash + 1;
    };
    for (auto parts = 1 + std::ranges::count(node, '/'); parts > 0; --parts) take_folder();
    for (;;) {
        const auto holder = files_.find(safe_name(node));
        if (holder == files_.end() || holder->second == file || start == 0) return node;
        const std::size_t end = start;
        take_folder();
        node.insert(0, file, start, end - start);
    }
}

std::optional<RuntimeFunction> FunctionNames::admit(RuntimeFunction function, std::size_t& added) {
    Path& path = function.procedure;
    if (function.file.size() >= PATH_MAX) function.file.clear();
    const CodeKind::Form form = function.kind.form;
    const bool is_below_file = (form == CodeKind::Form::python || form == CodeKind::Form::jit) && path.size() == 2 &&
                               function.file.starts_with('/');
    if (is_below_file) path.front() = node_of_file(path.front(), function.file);
    for (std::string& node : path) node = safe_name(node);
    if (procedures_.contains(path)) return function;
    if (procedures_.size() >= most_of_host || added >= most_of_process) return std::nullopt;
    ++added;
    procedures_.insert(path);
    if (is_below_file) files_.try_emplace(path.front(), function.file);
    return function;
}

} // namespace pleat
