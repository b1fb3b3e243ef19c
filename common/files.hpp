#pragma once

#include <string>
#include <string_view>

namespace pleat {

/// A whole file. Fails past `largest` bytes, so that an endless one is refused too.
std::string read_whole_file(const std::string& path, std::size_t largest);
/// Waits as long as it takes. Returns false, with errno set, if the descriptor takes no more.
bool write_all(int descriptor, std::string_view bytes);
/// Writes a file in one step, so that readers see all of the old text or all of the new. Symbolic links to it and
/// its permissions stay.
void replace_file(const std::string& path, std::string_view text);
/// The absolute path without links, or the path as given if there is no such file.
std::string real_path(const std::string& path);
/// Lets this process, and those that it starts from now on, open as many files as the system allows.
void raise_descriptor_limit();
/// Where descriptor 0, 1 or 2 is closed, keeps any other file from getting its number, and with that stray output.
/// It still fails when used, and is closed again by exec.
void reserve_standard_descriptors();
/// A file of this installation, such as "bin/pleatd".
std::string installed_file(std::string_view relative_path);

} // namespace pleat
