#include "platforms/linux/sampling/source_reader.hpp"

#include "common/error.hpp"
#include "common/fiber.hpp"
#include "platforms/arch/frame_analysis.hpp"
#include "platforms/arch/stepping.hpp"
#include "platforms/elf/elf_file.hpp"
#include "platforms/linux/sampling/named_loops.hpp"

#include <boost/uuid/detail/md5.hpp>
#include <filesystem>

namespace pleat {
namespace {

namespace fs = std::filesystem;
using State = SourceFile::State;

constexpr std::size_t origins_tried = 4;
/// These hold a module's headers and its build id.
constexpr std::size_t identifying_bytes = 4096;
/// Of all the lines of one answer.
constexpr std::size_t most_instructions = 50'000;
constexpr std::size_t longest_name = 200;

std::vector<std::string> places_of(const std::string& file, const Module* module, const FileAccess& access) {
    if (file.starts_with('/')) return {file};
    const fs::path directory = access.directory.empty() ? "/" : access.directory;
    if (module) return {directory / file, fs::path(module->file()).parent_path() / file};
    return {directory / file, directory / "src" / file, directory / "src/main/java" / file};
}

/// Nothing if the file that the process has mapped is no longer there.
std::optional<Nanos> time_of_build(const Module& module, const FileAccess& access) {
    try {
        const FileContents start = access.read({module.file()}, identifying_bytes);
        // Only the notes are compared, since libelf changes other parts of our copy.
        const auto is_same = [&](const Elf64_Phdr& part) {
            const Bytes there = clipped(arch::code_bytes(start.bytes), part.p_offset, part.p_filesz);
            return part.p_type != PT_NOTE ||
                   std::ranges::equal(there, clipped(module.elf().bytes(), part.p_offset, there.size()));
        };
        const bool same =
            start.size == module.elf().bytes().size() && std::ranges::all_of(module.elf().program_headers(), is_same);
        return same ? std::optional(start.modified) : std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

/// In hexadecimal.
std::string md5(std::string_view text) {
    boost::uuids::detail::md5 sum;
    boost::uuids::detail::md5::digest_type digest;
    sum.process_bytes(text.data(), text.size());
    sum.get_digest(digest);
    std::string digits;
    for (const auto part : digest) digits += fmt::format("{:0{}x}", part, 2 * sizeof part);
    return digits;
}

std::optional<bool> has_checksum_of_build(const std::string& file, const SourceOrigin& origin, std::string_view text) {
    const auto module = origin.module.lock();
    std::optional<bool> same;
    if (!module || origin.functions.empty()) return same;
    in_background([&] {
        const std::string wanted = SourceLines::of(module)->md5_of(file, (*origin.functions.begin())->address);
        if (!wanted.empty()) same = wanted == md5(text);
    });
    return same;
}

std::pair<State, std::string> judge(const std::string& file, const SourceOrigin& origin, const FileContents& found) {
    if (const auto same = has_checksum_of_build(file, origin, found.bytes))
        return *same ? std::pair(State::current, "")
                     : std::pair(State::changed, "its MD5 sum is not the one in the debug information");
    const auto module = origin.module.lock();
    const std::optional<Nanos> built = module ? time_of_build(*module, origin.access) : std::nullopt;
    if (built && found.modified > *built)
        return {State::changed, fmt::format("it was modified after {} was built", module->name())};
    const Nanos started = origin.access.started;
    if (!built && started != 0 && found.modified > started)
        return {State::changed, "it was modified after the process started"};
    if (found.from_our_root) return {State::unchecked, "it was found on the host, and not in the process's root"};
    if (!file.starts_with('/')) return {State::unchecked, "it was found by a relative path"};
    if (!built && !origin.functions.empty()) return {State::unchecked, "the program has been replaced or removed"};
    if (!built && started == 0) return {State::unchecked, "its process had ended before it could be looked at"};
    return {State::current, ""};
}

void read_text(const std::string& file, const SourceOrigin& origin, SourceFile& answer) {
    try {
        FileContents found =
            origin.access.read(places_of(file, origin.module.lock().get(), origin.access), SourceFile::largest_text);
        if (found.size > SourceFile::largest_text)
            fail("it is larger than {} MB", SourceFile::largest_text / 1'000'000);
        std::tie(answer.state, answer.note) = judge(file, origin, found);
        answer.text = std::move(found.bytes);
    } catch (const Error& error) {
        answer.note = error.what();
    }
}

struct FoundInstruction {
    std::uint32_t line = 0;
    const Function* function = nullptr;
    const Function* callee = nullptr;
    SourceFile::Instruction instruction;
};

/// For any thread.
void disassemble(const Module& module, const Function& function, const SourceLines::Stretch& stretch,
                 std::vector<FoundInstruction>& found) {
    const arch::CodeReader code = [&](LinkAddress at) { return module.bytes_at(at); };
    for (LinkAddress at = stretch.code.first; at < stretch.code.second && found.size() < most_instructions;) {
        arch::Operation operation{.address = at.value()};
        const Bytes bytes = clipped(module.bytes_at(at), 0, operation.bytes.size());
        std::ranges::copy(bytes, operation.bytes.begin());
        operation.decode(bytes.size());
        if (operation.size == 0) return;
        at += operation.size;
        const auto target = operation.kind == arch::Operation::Kind::call ? arch::call_before(code, at) : std::nullopt;
        found.push_back({stretch.line,
                         &function,
                         target ? module.function_at(*target) : nullptr,
                         {operation.address, {}, operation.text()}});
    }
}

void add_instructions(const SourceQuestion& question, const std::shared_ptr<const Module>& module,
                      const std::set<const Function*>& functions, SourceFile& answer) {
    const std::set<std::uint32_t> wanted(question.lines.begin(), question.lines.end());
    std::vector<FoundInstruction> found;
    in_background([&] {
        const auto lines = SourceLines::of(module);
        for (const Function* const function : functions)
            for (const auto& stretch : lines->code_of(question.file, *function))
                if (wanted.contains(stretch.line)) disassemble(*module, *function, stretch, found);
    });
    const auto name = [&](const Function& one) { return module->procedure_name(one).substr(0, longest_name); };
    for (auto& [line, function, callee, instruction] : found) {
        yield_if_due();
        instruction.procedure = name(*function);
        if (callee && callee->role != Function::Role::stub) instruction.text += fmt::format(" <{}>", name(*callee));
        auto& of_line = answer.instructions[line];
        if (of_line.size() < SourceFile::most_instructions) of_line.push_back(std::move(instruction));
    }
}

using FoundLoop = std::pair<const Function*, SourceFile::Loop>;

/// For any thread. The nodes lack their procedure.
void find_loops_in(const std::string& file, const std::shared_ptr<const Module>& module, const Function& function,
                   std::vector<FoundLoop>& found) {
    NamedLoops named(module, function);
    const arch::LoopNest& nest = named.nest();
    if (const Path region = named.path_at(nest.function->address, false); named.is_region()) {
        const auto lines = SourceLines::of(module);
        const SourceLine first = lines->at(nest.function->address).back();
        const LinkRange code{nest.function->address, nest.function->address + nest.function->size};
        const SourceLine all = lines->first_line({&code, 1}, {}).front();
        if (first.file == file)
            found.push_back({&function, {{region.front()}, first.line, all.file == file ? all.last_line : 0}});
    }
    for (std::uint32_t loop = 0; loop < nest.loops.size() && found.size() < SourceFile::most_loops; ++loop) {
        const SourceLine& first = named.name_of(loop).first;
        if (first.file != file || first.line == 0) continue;
        found.push_back({&function, {named.path_at(nest.loops[loop].header, false), first.line, first.last_line}});
    }
}

void add_loops(const std::string& file, const std::shared_ptr<const Module>& module,
               const std::set<const Function*>& functions, std::vector<SourceFile::Loop>& loops) {
    std::vector<FoundLoop> found;
    in_background([&] {
        for (const Function* const function : functions) find_loops_in(file, module, *function, found);
    });
    for (auto& [function, loop] : found) {
        yield_if_due();
        loop.node.insert(loop.node.begin(), module->procedure_name(*function));
        if (loops.size() < SourceFile::most_loops && loop.node.size() <= SourceFile::deepest_loop)
            loops.push_back(std::move(loop));
    }
}

} // namespace

void read_from_origins(const SourceQuestion& question, const std::vector<SourceOrigin>& origins, SourceFile& answer) {
    if (origins.empty()) fail("no sample on this host has named {}", question.file);
    for (const SourceOrigin& origin : std::span(origins).first(std::min(origins.size(), origins_tried)))
        if (question.text && answer.state == State::missing) read_text(question.file, origin, answer);
    if (question.loops) answer.loops.emplace();
    for (const std::uint32_t line : question.lines) answer.instructions.try_emplace(line);
    for (const SourceOrigin& origin : origins) {
        const auto module = origin.module.lock();
        if (module && question.loops) add_loops(question.file, module, origin.functions, *answer.loops);
        if (module && !question.lines.empty()) add_instructions(question, module, origin.functions, answer);
    }
}

} // namespace pleat
