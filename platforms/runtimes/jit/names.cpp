#include "platforms/runtimes/jit/names.hpp"

#include "platforms/runtimes/names/code_kinds.hpp"

#include <algorithm>

namespace pleat::jit {
namespace {

using Owner = CodeKind::Owner;
using Text = std::string_view;

const char* const without_file = "[jit]";

RuntimeFunction function(Text parent, Text name, Text file, Owner owner) {
    return {{std::string(parent), std::string(name)}, std::string(file), {CodeKind::Form::jit, owner}};
}

bool starts_with_any(Text text, std::initializer_list<Text> prefixes) {
    return std::ranges::any_of(prefixes, [&](Text prefix) { return text.starts_with(prefix); });
}

Text base_name(Text file) { return file.substr(file.rfind('/') + 1); }

/// Takes `:12` off the end.
bool drop_position(Text& text) {
    const std::size_t colon = text.find_last_not_of("0123456789");
    if (colon == text.npos || colon + 1 == text.size() || text[colon] != ':') return false;
    text = text.substr(0, colon);
    return true;
}

/// `JS:*total /srv/shop/cart.js:12:3`, where the mark before the name tells the compiler.
std::optional<RuntimeFunction> of_v8(Text text) {
    if (starts_with_any(text, {"Builtin:", "BytecodeHandler:", "Handler:", "Stub:"}))
        return function(without_file, text, "", Owner::runtime);
    if (text.starts_with("RegExp")) return function(without_file, text, "", Owner::library);
    if (!starts_with_any(text, {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"}))
        return std::nullopt;
    text.remove_prefix(text.find(':') + 1);
    text.remove_prefix(std::min(text.find_first_not_of("~^+*'"), text.size()));
    const Text with_position = text;
    if (!drop_position(text)) return function(without_file, text, "", Owner::user); // WebAssembly
    drop_position(text);

    // Both the name and the file can hold blanks.
    std::size_t blank = std::min({text.find(" /"), text.find(" file://"), text.find(" node:")});
    if (blank == text.npos) blank = text.rfind(' ');
    if (blank == text.npos) return std::nullopt;
    Text file = text.substr(blank + 1);
    if (file.starts_with("file://")) file.remove_prefix(Text("file://").size());
    const std::string name = blank > 0 ? std::string(text.substr(0, blank))
                                       : std::string("<anonymous>").append(with_position.substr(text.size()));

    if (file.starts_with("node:")) return function(file, name, file, Owner::runtime);
    if (file.empty()) return function("<eval>", name, "", Owner::user);
    constexpr Text packages = "/node_modules/";
    const std::size_t package = file.rfind(packages);
    std::string node(package == file.npos ? base_name(file) : file.substr(package + packages.size()));
    if (node.find('.') == node.npos) node += ".js";
    return function(node, name, file, package == file.npos ? Owner::user : Owner::library);
}

/// `instance int32 [Shop] Shop.Cart::Total(int32)[OptimizedTier1]`.
std::optional<RuntimeFunction> of_dotnet(Text text) {
    if (text.starts_with("stub<")) return function(without_file, "stub", "", Owner::runtime);
    const std::size_t colons = text.find("::"), assembly_end = text.rfind("] ", colons);
    const std::size_t assembly_start = text.rfind(" [", assembly_end), parameters = text.find('(', colons);
    if (parameters == text.npos || assembly_end == text.npos || assembly_start == text.npos) return std::nullopt;
    const Text type = text.substr(assembly_end + 2, colons - assembly_end - 2);
    const bool is_installed = starts_with_any(text.substr(assembly_start + 2), {"System.", "Microsoft."});
    return function(type.substr(0, type.find('[')), text.substr(colons + 2, parameters - colons - 2), "",
                    is_installed ? Owner::library : Owner::user);
}

/// `py::Cart.total:/srv/shop/cart.py`.
std::optional<RuntimeFunction> of_python(const Code& code) {
    if (!is_python_trampoline(code)) return std::nullopt;
    const Text text = Text(code.name).substr(Text("py::").size());
    const std::size_t colon = text.find(':');
    if (colon == text.npos) return std::nullopt;
    const Text file = text.substr(colon + 1);
    std::string node(base_name(file));
    if (!node.ends_with(".py") && !node.starts_with('<')) node += ".py";
    RuntimeFunction found = function(node, text.substr(0, colon), file, code_kind_of({node, file}).owner);
    found.kind.form = CodeKind::Form::python;
    return found;
}

} // namespace

RuntimeFunction function_of(const Code& code) {
    if (auto found = of_v8(code.name)) return *found;
    if (auto found = of_python(code)) return *found;
    if (auto found = of_dotnet(code.name)) return *found;
    // A node without a dot could be taken for a procedure of the executable.
    const Text file = code.files.empty() ? Text() : code.files.front();
    if (base_name(file).find('.') == Text::npos) return function(without_file, code.name, "", Owner::user);
    return function(base_name(file), code.name, file, Owner::user);
}

RuntimeFunction python_trampoline() { return function(without_file, "Python trampoline", "", Owner::runtime); }

} // namespace pleat::jit
