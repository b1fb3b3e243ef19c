#pragma once

#include <span>
#include <string>

namespace pleat::cpython {

struct PythonFile {
    std::string node; ///< in the Procedure hierarchy: `report.py`, `shop/views.py`, `<string>`
    std::string path; ///< absolute, if it is a file and the working folder is known
};

/// Names a code object's file by its path below the longest entry of `sys.path` that holds it. A file that none holds
/// goes by its own name.
PythonFile name_file(const std::string& file, std::span<const std::string> search_path,
                     const std::string& working_folder, int version);

} // namespace pleat::cpython
