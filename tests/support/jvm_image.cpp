#include "tests/support/jvm_image.hpp"

#include <fmt/core.h>

namespace pleat::jvm_image {
namespace {

using namespace dwarf_register;

constexpr Address word = 8, start = 0x10000, registers_at = start + 0x80, stack_at = start + 0x120;
constexpr Address code_at = start + 0x400, data_at = start + 0xc00, segment = 64;
constexpr Address block_header = 16, blob_header = 96, method_header = 24, pool_header = 16, code_size = 16;

/// Each has a word at the image's start.
constexpr std::array<std::string_view, 12> exported{"gHotSpotVMStructs",
                                                    "gHotSpotVMStructEntryArrayStride",
                                                    "gHotSpotVMStructEntryTypeNameOffset",
                                                    "gHotSpotVMStructEntryFieldNameOffset",
                                                    "gHotSpotVMStructEntryTypeStringOffset",
                                                    "gHotSpotVMStructEntryIsStaticOffset",
                                                    "gHotSpotVMStructEntryOffsetOffset",
                                                    "gHotSpotVMStructEntryAddressOffset",
                                                    "gHotSpotVMTypes",
                                                    "gHotSpotVMTypeEntryArrayStride",
                                                    "gHotSpotVMTypeEntryTypeNameOffset",
                                                    "gHotSpotVMTypeEntrySizeOffset"};

const std::map<std::string, Address> types{{"int", 4},
                                           {"u2", 2},
                                           {"bool", 1},
                                           {"HeapBlock", block_header},
                                           {"PcDesc", 8},
                                           {"nmethod", blob_header},
                                           {"JVMFlag", 16},
                                           {"ConstMethod", method_header},
                                           {"ConstantPool", pool_header}};

struct Member {
    Address offset;
    const char* type = "address";
};

const std::map<std::string, Member> members{{"CollectedHeap::_total_collections", {0, "int"}},
                                            {"GrowableArrayBase::_len", {0, "int"}},
                                            {"GrowableArray<int>::_data", {8}},
                                            {"CodeHeap::_memory", {0}},
                                            {"CodeHeap::_segmap", {16}},
                                            {"CodeHeap::_log2_segment_size", {32, "int"}},
                                            {"VirtualSpace::_low_boundary", {0}},
                                            {"VirtualSpace::_high_boundary", {8}},
                                            {"HeapBlock::Header::_used", {8, "bool"}},
                                            {"CodeBlob::_name", {0}},
                                            {"CodeBlob::_code_begin", {8}},
                                            {"CodeBlob::_size", {16, "int"}},
                                            {"CodeBlob::_frame_size", {20, "int"}},
                                            {"CodeBlob::_frame_complete_offset", {24, "int"}},
                                            {"CodeBlob::_data_offset", {28, "int"}},
                                            {"CompiledMethod::_method", {32}},
                                            {"CompiledMethod::_scopes_data_begin", {40}},
                                            {"CompiledMethod::_deopt_handler_begin", {48}},
                                            {"CompiledMethod::_deopt_mh_handler_begin", {56}},
                                            {"nmethod::_compile_id", {64, "int"}},
                                            {"nmethod::_orig_pc_offset", {68, "int"}},
                                            {"nmethod::_metadata_offset", {72, "int"}},
                                            {"nmethod::_scopes_pcs_offset", {76, "int"}},
                                            {"nmethod::_dependencies_offset", {80, "int"}},
                                            {"PcDesc::_pc_offset", {0, "int"}},
                                            {"PcDesc::_scope_decode_offset", {4, "int"}},
                                            {"Method::_constMethod", {0}},
                                            {"ConstMethod::_constants", {0}},
                                            {"ConstMethod::_constMethod_size", {8, "int"}},
                                            {"ConstMethod::_flags", {12, "u2"}},
                                            {"ConstMethod::_code_size", {14, "u2"}},
                                            {"ConstMethod::_name_index", {16, "u2"}},
                                            {"ConstantPool::_pool_holder", {0}},
                                            {"ConstantPool::_source_file_name_index", {8, "u2"}},
                                            {"Klass::_name", {0}},
                                            {"Symbol::_length", {0, "u2"}},
                                            {"Symbol::_body", {2}},
                                            {"JVMFlag::_name", {0}},
                                            {"JVMFlag::_addr", {8}}};

Address rounded(Address size, Address unit) { return (size + unit - 1) / unit * unit; }

} // namespace

const Address Writer::stack = stack_at;
const Address Shop::main_frame = stack_at + 0x200;

void Writer::copy(Address address, std::span<const std::uint8_t> from) {
    std::ranges::copy(from, bytes.begin() + static_cast<std::ptrdiff_t>(address - start));
}

void Writer::put(Address address, std::uint64_t value, std::size_t size) {
    copy(address, {reinterpret_cast<const std::uint8_t*>(&value), size});
}

Address Writer::get(Address address) const {
    Address value = 0;
    std::memcpy(&value, &bytes[address - start], sizeof value);
    return value;
}

Address Writer::allocate(std::size_t size) {
    const Address address = next_data_;
    next_data_ += rounded(size, word);
    bytes.resize(next_data_ - start);
    return address;
}

Address Writer::text(std::string_view characters, std::size_t room_before) {
    const Address address = allocate(room_before + characters.size() + 1);
    copy(address + room_before, Bytes(characters.begin(), characters.end()));
    return address;
}

Address Writer::symbol(std::string_view characters) {
    const Address address = text(characters, 2);
    put(address, characters.size(), 2);
    return address;
}

Writer::Writer(std::uint64_t version, std::string_view lacking) : next_data_(data_at), next_code_(code_at) {
    const auto words = [&](std::initializer_list<Address> values) {
        const Address address = allocate(values.size() * word);
        for (std::size_t i = 0; i < values.size(); ++i) put(address + i * word, values.begin()[i]);
        return address;
    };
    segment_map_ = allocate((data_at - code_at) / segment);
    copy(segment_map_, Bytes((data_at - code_at) / segment, 0xff));
    collections_ = words({0});
    const Address heap = words({code_at, data_at, segment_map_, 0, 6});
    call_stub_return = stub("StubRoutines (1)", {0xff, 0xd1, 0xc9, 0xc3}) + 2; // call *%rcx; leave; ret
    write_tables({{"Abstract_VM_Version::_vm_major_version", words({version})},
                  {"StubRoutines::_call_stub_return_address", words({call_stub_return})},
                  {"Universe::_collectedHeap", words({collections_})},
                  {"CodeCache::_heaps", words({words({1, words({heap})})})},
                  {"JVMFlag::flags", words({words({text("DebugNonSafepoints"), words({0})})})},
                  {"JVMFlag::numFlags", words({1})}},
                 lacking);
}

void Writer::write_tables(const std::map<std::string, Address>& statics, std::string_view lacking) {
    std::vector<Address> field_table, type_table;
    const auto add = [&](const std::string& name, const char* type, Address is_static, Address place) {
        const std::size_t colons = name.rfind("::");
        if (name == lacking) return;
        field_table.insert(field_table.end(),
                           {text(name.substr(0, colons)), text(name.substr(colons + 2)), text(type), is_static, place});
    };
    for (const auto& [name, member] : members) add(name, member.type, 0, member.offset);
    for (const auto& [name, address] : statics) add(name, "address", 1, address);
    for (const auto& [name, size] : types) type_table.insert(type_table.end(), {text(name), size});
    const auto table = [&](const std::vector<Address>& entries) {
        const Address address = allocate((entries.size() + 1) * word);
        for (std::size_t i = 0; i < entries.size(); ++i) put(address + i * word, entries[i]);
        return address;
    };
    const std::array<Address, exported.size()> values{table(field_table), 40, 0, 8, 16, 24, 32, 32,
                                                      table(type_table),  16, 0, 8};
    for (std::size_t i = 0; i < values.size(); ++i) put(start + i * word, values[i]);
}

Address Writer::method(const std::string& holder, const std::string& name, const Bytes& line_table) {
    const Address pool = allocate(pool_header + 3 * word);
    put(pool, allocate(word));
    put(pool + 8, 2);
    put(pool + pool_header + word, symbol(name));
    put(pool + pool_header + 2 * word, symbol(holder.substr(holder.rfind('/') + 1) + ".java"));
    const Address size = rounded(method_header + code_size + line_table.size(), word), constant = allocate(size);
    put(constant, pool);
    put(constant + 8, size / word, 4);
    put(constant + 12, line_table.empty() ? 0 : 1, 2);
    put(constant + 14, code_size, 2);
    put(constant + 16, 1, 2);
    copy(constant + method_header + code_size, line_table);
    const Address address = allocate(word);
    put(address, constant);
    rename_class(address, holder);
    return address;
}

void Writer::rename_class(Address method, const std::string& holder) { put(get(get(get(method))), symbol(holder)); }
Address Writer::bytecodes_of(Address method) const { return get(method) + method_header; }
void Writer::collect_garbage() { put(collections_, get(collections_) + 1); }
void Writer::free_code(Address code) { next_code_ = code - blob_header - block_header; }

Address Writer::blob(const std::string& name, const Bytes& code, std::uint32_t frame_words, std::size_t data_size) {
    const Address block = next_code_, header = block + block_header, size = blob_header + code.size() + data_size;
    next_code_ += rounded(block_header + size, segment);
    for (Address at = block; at < next_code_; at += segment)
        put(segment_map_ + (at - code_at) / segment, at == block ? 0 : 1, 1);
    put(block + 8, 1);
    put(header, text(name));
    put(header + 8, header + blob_header);
    put(header + 16, size, 4);
    put(header + 20, frame_words, 4);
    put(header + 28, blob_header + code.size(), 4);
    copy(header + blob_header, code);
    return header;
}

Address Writer::stub(const std::string& name, const Bytes& code, std::uint32_t frame_words) {
    return blob(name, code, frame_words, 0) + blob_header;
}

Address Writer::compiled(const Compiled& method) {
    const Address metadata = blob_header + method.code.size(), scopes = metadata + method.metadata.size() * word;
    const Address descriptors = scopes + method.scopes.size(), end = descriptors + method.descriptors.size() * word;
    const Address header = blob("nmethod", method.code, method.frame_words, end - metadata);
    put(header + 24, method.prologue_size, 4);
    put(header + 32, method.method);
    put(header + 40, header + scopes);
    put(header + 48, method.deopt_handler == 0 ? 0 : header + blob_header + method.deopt_handler);
    put(header + 64, ++compilations_, 4);
    put(header + 72, metadata, 4);
    put(header + 76, descriptors, 4);
    put(header + 80, end, 4);
    for (std::size_t i = 0; i < method.metadata.size(); ++i) put(header + metadata + i * word, method.metadata[i]);
    copy(header + scopes, method.scopes);
    for (Address at = header + descriptors; const auto& [offset, scope] : method.descriptors) {
        put(at, offset | Address{scope} << 32);
        at += word;
    }
    return header + blob_header;
}

void Writer::set_register(std::uint8_t dwarf_number, Address value) { put(registers_at + dwarf_number * word, value); }

void Writer::set_stack(const std::vector<Address>& words) {
    for (std::size_t i = 0; i < words.size(); ++i) put(stack + i * word, words[i]);
    set_register(stack_pointer, stack);
}

Reader::Reader(const std::string& bytes) : bytes_(bytes), frames_(*this) {
    frames_.adopt([](std::string_view name) -> std::optional<Address> {
        const auto found = std::ranges::find(exported, name);
        if (found == exported.end()) return std::nullopt;
        return start + static_cast<Address>(found - exported.begin()) * word;
    });
}

MemoryReader Reader::memory() const {
    return [&bytes = bytes_](Address address, std::span<std::uint8_t> into) -> std::size_t {
        if (address - start >= bytes.size() || into.empty()) return 0;
        return bytes.copy(reinterpret_cast<char*>(into.data()), into.size(), address - start);
    };
}

ProcedureId Reader::number(const RuntimeFunction& function) {
    functions.push_back(function);
    return static_cast<ProcedureId>(functions.size());
}

std::vector<std::string> Reader::walk(bool interrupted) {
    constexpr std::size_t deepest = 64;
    const MemoryReader stack = memory();
    std::array<std::optional<Address>, cfa> registers;
    for (std::size_t number = 0; number < registers.size(); ++number)
        if (const Address value = hotspot::read_pointer(stack, registers_at + number * word)) registers[number] = value;

    std::vector<Address> positions;
    std::string ending = "?";
    for (; registers[program_counter] && registers[stack_pointer] && positions.size() < deepest; interrupted = false) {
        positions.push_back(*registers[program_counter] - (interrupted ? 0 : 1));
        const std::optional<FrameRule> rule = frames_.frame_rule(
            {positions.back(), *registers[stack_pointer], registers[frame_pointer], interrupted, stack, registers});
        if (!rule) {
            ending = "native";
            break;
        }
        const FrameValues values{registers, stack};
        decltype(registers) caller;
        caller[stack_pointer] = values.of(rule->cfa);
        for (std::size_t i = 0; i < restored.size(); ++i) caller[restored[i]] = values.of(rule->registers[i]);
        registers = caller;
    }

    std::vector<RuntimeFrame> frames;
    frames_.read({.positions = positions, .memory = stack}, frames);
    std::vector<std::string> names;
    for (const RuntimeFrame& frame : frames) {
        const Path& path = functions.at(frame.procedure - 1).procedure;
        std::string name = path.front() == hotspot::generated_code ? path.back() : path.front() + "." + path.back();
        if (frame.line != 0) name += fmt::format(":{}", frame.line);
        names.push_back(frame.inlined ? "[" + name + "]" : name);
    }
    names.push_back(ending);
    return names;
}

Shop::Shop(std::uint64_t version) : Writer(version) {
    const std::uint8_t one = version >= 20 ? 1 : 0;
    main = method("shop/Main", "main", {0x03, 0x41, 0});   // line 3 from bytecode 0, and line 4 from 8
    total = method("shop/Cart", "total", {0x05, 0x22, 0}); // lines 5 and 7, from 0 and 4
    price = method("shop/Cart", "price", {0x02, 0});
    interpreter = stub("Interpreter", {0x58,                   // 0: pop %rax, at a method's entry
                                       0x6a, 0x00,             // 1: push $0
                                       0x50,                   // 3: push %rax
                                       0x55,                   // 4: push %rbp
                                       0x48, 0x89, 0xe5,       // 5: mov %rsp, %rbp
                                       0x41, 0x55,             // 8: push %r13
                                       0x41, 0xff, 0x24, 0xda, // 10: jmp *(%r10,%rbx,8)
                                       0x48, 0x8b, 0x65, 0xf0, // 14: mov -16(%rbp), %rsp, where a call returns
                                       0x41, 0xff, 0x24, 0xda, // 18: jmp *(%r10,%rbx,8)
                                       0x41, 0x5d,             // 22: pop %r13, after a method's `leave`
                                       0x48, 0x89, 0xdc,       // 24: mov %rbx, %rsp
                                       0x41, 0xff, 0xe5});     // 27: jmp *%r13
    in_main = interpreter + 14;
    // A byte that is no scope. Then total at bytecode 4, and price at its bytecode 0 within that.
    Bytes scopes{0xfe, 0, 1, 5, 1, 2, 1};
    for (std::uint8_t& digit : scopes) digit += one;
    total_code = compiled({.method = total,
                           .code = {0x55,                      // 0: push %rbp
                                    0x48, 0x83, 0xec, 0x10,    // 1: sub $16, %rsp
                                    0x48, 0xff, 0xc0,          // 5: inc %rax
                                    0xe8, 0,    0,    0,    0, // 8: call
                                    0x48, 0x83, 0xc4, 0x10,    // 13: add $16, %rsp
                                    0x5d,                      // 17: pop %rbp
                                    0xc3,                      // 18: ret
                                    0xf4, 0xf4},               // 19: the handler for deoptimisation
                           .frame_words = 4,
                           .prologue_size = 5,
                           .descriptors = {{UINT32_MAX, 0}, {13, 4}, {22, 0}},
                           .scopes = scopes,
                           .metadata = {total, price},
                           .deopt_handler = 20});
    in_total = total_code + 13;
    copy_stub = stub("StubRoutines (2)", {0x53,             // 0: push %rbx
                                          0x48, 0xff, 0xc9, // 1: dec %rcx
                                          0x75, 0xfb,       // 4: jne 1
                                          0x5b,             // 6: pop %rbx
                                          0xc3});           // 7: ret
}

void Shop::stop_at(Address pc, std::vector<Address> words, bool main_is_calling) {
    const Address last_sp = stack + words.size() * word, call_stub_frame = main_frame + 4 * word;
    words.resize((main_frame - stack) / word - 9);
    words.insert(words.end(), {0, bytecodes_of(main) + 9, 0, 0, 0, 0, main, main_is_calling ? last_sp : 0,
                               main_frame + 2 * word, call_stub_frame, call_stub_return, 0, 0, 0, 0x400000});
    set_stack(words);
    set_register(program_counter, pc);
    set_register(frame_pointer, main_frame);
}

} // namespace pleat::jvm_image
