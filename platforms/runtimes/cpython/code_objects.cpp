#include "platforms/runtimes/cpython/code_objects.hpp"

#include "platforms/runtimes/cpython/file_names.hpp"
#include "platforms/runtimes/cpython/objects.hpp"
#include "platforms/runtimes/names/code_kinds.hpp"

#include <boost/container_hash/hash.hpp>
#include <filesystem>
#include <fmt/core.h>

namespace pleat::cpython {
namespace {

constexpr std::size_t most_codes = 8192, most_ranges = 1 << 20;
/// A code object that has stayed the same so often is known by its header, and read in full only now and then.
constexpr std::uint64_t times_until_trusted = 4, times_between_checks = 32;
/// Later not even its header is read each time, while its frame stays at one instruction, as most callers do.
constexpr std::uint64_t times_until_settled = 16, times_between_looks = 8;

/// Empty if it cannot be read.
std::string working_folder(int pid) {
    std::error_code unreadable;
    return std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid), unreadable);
}

} // namespace

std::optional<RuntimeFrame> CodeObjects::frame_of(const Call& call, MemoryView& memory) {
    if (const auto known = codes_.find(call.code); known != codes_.end()) {
        Code& code = known->second;
        if (!code.is_transient && code.last_instruction == call.instruction && code.procedure != any_procedure &&
            code.times_unchanged >= times_until_settled && code.times_unchanged % times_between_looks != 0) {
            ++code.times_unchanged;
            return RuntimeFrame{code.procedure, call.native_frame, code.last_line};
        }
    }
    Code* const code = code_of(call, memory);
    if (!code || code->procedure == any_procedure) return std::nullopt;
    // A frame that has not begun is at its function's first line.
    const bool has_begun = layout_.version >= 11 || call.instruction >= 0;
    code->last_instruction = call.instruction;
    code->last_line = has_begun ? code->lines.line_at(bytecode_offset(call, memory)) : code->header.first_line;
    return RuntimeFrame{code->procedure, call.native_frame, code->last_line};
}

std::uint64_t CodeObjects::bytecode_offset(const Call& call, MemoryView& memory) const {
    const auto instruction = static_cast<std::uint64_t>(call.instruction);
    if (layout_.version <= 10) return layout_.version == 10 ? 2 * instruction : instruction;
    if (call.bytecode_copy == 0) return instruction - (call.code + layout_.code.bytecode);
    // A _PyCodeArray has its size, and then each thread's copy.
    const Address copies = memory.at(call.code + layout_.code.bytecode_copies);
    return instruction - memory.at(copies + sizeof(Address) * (Address{1} + call.bytecode_copy));
}

CodeObjects::Code* CodeObjects::code_of(const Call& call, MemoryView& memory) {
    Objects objects(layout_, memory);
    const Address type = memory.at(call.code + layout_.object.type);
    if (code_type_ == 0 && objects.is_type_named(type, "code")) code_type_ = type;
    if (type == 0 || type != code_type_) return nullptr;
    const Header header{memory.at(call.code + layout_.code.file), memory.at(call.code + layout_.code.name),
                        memory.at(call.code + layout_.code.line_table),
                        memory.at<std::uint32_t>(call.code + layout_.code.first_line)};

    if (codes_.size() >= most_codes || ranges_kept_ >= most_ranges) {
        codes_.clear();
        ranges_kept_ = 0;
    }
    Code& code = codes_[call.code];
    const bool looks_the_same = code.header == header && code.times_unchanged > 0;
    if (looks_the_same && !code.is_transient && code.times_unchanged >= times_until_trusted &&
        code.times_unchanged % times_between_checks != 0) {
        ++code.times_unchanged;
        return &code;
    }

    const std::string file = objects.text(header.file), name = objects.text(header.name);
    const auto table = objects.bytes(header.line_table);
    if (file.empty() || name.empty() || memory.is_spent()) return nullptr;
    const std::size_t digest = boost::hash_value(std::tie(file, name, table));
    if (looks_the_same && code.digest == digest) {
        ++code.times_unchanged;
        return &code;
    }

    const std::vector<std::string> entries = search_path(call.interpreter, memory);
    if (memory.is_spent()) return nullptr;
    const PythonFile source = name_file(file, entries, working_folder(host_.pid()), layout_.version);
    // From 3.13 the interpreter puts a frame of its own before each call of `__init__`.
    const bool is_shim = file == "__init__" && name == file;
    const bool is_generated = file.starts_with('<') && !file.starts_with("<frozen ");
    const CodeKind kind{CodeKind::Form::python, code_kind_of({source.node, source.path}).owner};
    const bool is_anonymous = name.ends_with('>') && !name.ends_with("<module>");
    const std::string function = is_anonymous ? fmt::format("{} at line {}", name, header.first_line) : name;
    ranges_kept_ -= code.lines.size();
    code = {header,
            digest,
            1,
            looks_the_same || code.is_transient || is_generated,
            is_shim ? any_procedure : host_.number({{source.node, function}, source.path, kind}),
            table ? LineTable(layout_.version, *table, header.first_line) : LineTable()};
    ranges_kept_ += code.lines.size();
    return &code;
}

std::vector<std::string> CodeObjects::search_path(Address interpreter, MemoryView& memory) {
    Objects objects(layout_, memory);
    const auto items = objects.items(memory.at(interpreter + layout_.interpreter.sys_dict));
    std::vector<std::string> entries;
    for (std::size_t tried = 0; tried < items.size(); ++tried) {
        const std::size_t index = (path_index_ + tried) % items.size();
        if (objects.text(items[index].first) != "path") continue;
        path_index_ = index;
        for (const Address entry : objects.list(items[index].second))
            if (objects.is_a(entry, "str")) entries.push_back(objects.text(entry));
        break;
    }
    return entries;
}

} // namespace pleat::cpython
