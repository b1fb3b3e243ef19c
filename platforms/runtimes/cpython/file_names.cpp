#include "platforms/runtimes/cpython/file_names.hpp"

#include <filesystem>

namespace pleat::cpython {
namespace {

namespace fs = std::filesystem;

/// Up to 3.8 a script's path stays as it was typed, and the script may have changed its folder since. The first entry
/// of sys.path is the folder that it lies in.
fs::path absolute_file(const fs::path& file, std::span<const std::string> search_path, const fs::path& working_folder) {
    const fs::path first_entry = search_path.empty() ? "" : search_path.front();
    const bool may_be_script = file.is_relative() && first_entry.is_absolute() &&
                               (!file.has_parent_path() || file.parent_path().filename() == first_entry.filename());
    return (may_be_script ? first_entry / file.filename() : working_folder / file).lexically_normal();
}

std::string without_entry(const fs::path& file) {
    const std::string& text = file.native();
    constexpr std::string_view packages = "-packages/";
    if (const std::size_t at = text.rfind(packages); at != text.npos) return text.substr(at + packages.size());
    // Every package has an __init__.py.
    return file.filename().native().starts_with("__") ? file.parent_path().filename() / file.filename()
                                                      : file.filename();
}

} // namespace

PythonFile name_file(const std::string& file, std::span<const std::string> search_path,
                     const std::string& working_folder, int version) {
    if (file.starts_with('<')) return {file, file};
    const std::string path = absolute_file(file, version <= 8 ? search_path : search_path.first(0), working_folder);
    std::size_t longest = 0;
    for (const std::string& entry : search_path) {
        const std::string folder = (fs::path(working_folder) / entry / "").lexically_normal();
        if (path.starts_with(folder)) longest = std::max(longest, folder.size());
    }
    const std::string node = longest > 0 ? path.substr(longest) : without_entry(path);
    // So that a script `main` is not taken for the procedure of that name.
    return {node.ends_with(".py") ? node : node + ".py", path};
}

} // namespace pleat::cpython
