#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace pleat {

/// Whether a source file comes with the system or with a compiler, as the headers of a standard library do.
inline bool is_installed_source(std::string_view path) {
    constexpr std::array folders{"/usr/include/",       "/usr/lib/",      "/usr/lib64/",    "/usr/share/",
                                 "/usr/local/include/", "/usr/local/go/", "/usr/src/rustc", "/rustc/"};
    constexpr std::array parts{"/include/c++/", "/lib/gcc/", "/lib/clang/", "/rustlib/", "/go/src/runtime/"};
    return std::ranges::any_of(folders, [&](const char* folder) { return path.starts_with(folder); }) ||
           std::ranges::any_of(parts, [&](const char* part) { return path.find(part) != path.npos; });
}

/// Such a library calls the functions into which compilers have turned OpenMP's regions.
inline bool is_openmp_library(std::string_view name) {
    return name.starts_with("libgomp") || name.starts_with("libomp.") || name.starts_with("libiomp");
}

/// By GCC's and Clang's names for those functions.
inline bool is_openmp_region(std::string_view linker_name) {
    return linker_name.find("._omp_fn.") != linker_name.npos || linker_name.find(".omp_outlined") != linker_name.npos;
}

} // namespace pleat
