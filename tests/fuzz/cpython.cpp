// CPython's memory, which changes between samples. The input is a byte for the version, and the memory at each sample.
#include "platforms/runtimes/cpython/stack_reader.hpp"
#include "tests/fuzz/fuzzer.hpp"

#include <cstring>

namespace pleat::fuzz {
namespace {

using namespace cpython;

// The memory starts with the thread's stack, which has four frames. The second and third run the interpreter.
constexpr Address base = 0x10000, frame_size = 0x40, runtime = base + 4 * frame_size, mapped_size = 0x4000;
constexpr std::array<Address, 4> positions{0x500, 0x610, 0x620, 0x700};
constexpr std::array<Address, 3> frame_ends{base + frame_size, base + 2 * frame_size, base + 3 * frame_size};
constexpr int versions = newest_version - oldest_version + 1;
/// What one sample may cost.
constexpr int most_reads = 6000;

/// From 3.13 the offsets are the program's to give, so any will do.
Layout layout_of(int version) {
    Layout layout = fixed_layout(std::min(version, 12)).value_or(Layout{});
    layout.version = version;
    layout.free_threaded = version == 14;
    if (layout.free_threaded) {
        layout.frame.bytecode_copy = 64;
        layout.code.bytecode_copies = 184;
    }
    return layout;
}

class Host final : public RuntimeHost {
public:
    int pid() const override { return 0; }
    MemoryReader memory() const override {
        return [this](Address address, std::span<std::uint8_t> bytes) {
            require(++reads <= most_reads);
            const Address offset = address - base;
            if (offset >= image.size()) return std::size_t{0};
            return image.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), offset);
        };
    }
    std::span<const LoadedModule> modules() const override { return {}; }
    ProcedureId number(const RuntimeFunction& function) override {
        functions.push_back(function.procedure);
        return static_cast<ProcedureId>(functions.size());
    }
    void notice(const std::string&) override {}

    std::string image;
    std::vector<Path> functions;
    mutable int reads = 0;
};

void read_samples(std::string_view input) {
    const unsigned first = take_byte(input);
    Host host;
    std::optional<StackReader> reader;
    std::vector<RuntimeFrame> frames;
    for (const std::string_view image : pieces(input)) {
        host.image = image;
        host.image.resize(mapped_size);
        host.reads = 0;
        if (!reader) {
            const Description described = describe(host.memory(), runtime).value_or(Description{});
            reader.emplace(host, described.layout.value_or(layout_of(oldest_version + int(first % versions))),
                           Placement{{0x400, 0x800}, {{0x600, 0x700}}, runtime});
        }
        frames.clear();
        reader->read({1, base, positions, frame_ends, {}, host.memory(), true, first < 128}, frames);
        require(std::ranges::is_sorted(frames, {}, &RuntimeFrame::native_frame));
        require(frames.empty() || frames.back().native_frame < positions.size() + (first >= 128));
    }
    if (frames.size() != 2 || host.functions[frames[0].procedure - 1] != Path{"shop/cart.py", "total"} ||
        frames[0].native_frame != 1 || frames[0].line != 13 || frames[1].native_frame != 2)
        fail("these are not the frames of a seed");
}

/// A thread in line 13 of `total`, which `main` has called through C.
class Seed {
public:
    explicit Seed(int version) : layout_(layout_of(version)) {
        const Address interpreter = allocate(layout_.interpreter.sys_dict + 8), thread = allocate(184);
        put(runtime + layout_.first_interpreter, interpreter);
        put(interpreter + layout_.interpreter.first_thread, thread);
        put(interpreter + layout_.interpreter.sys_dict, sys_dict());
        put(thread + layout_.thread.interpreter, interpreter);
        const Address code_type = type("code");
        Address current = 0;
        for (const auto& [name, native_frame] : {std::pair("main", 2U), std::pair("total", 1U)})
            current = call(code(code_type, name), base + native_frame * frame_size, current);
        put(thread + layout_.thread.current, current);
    }

    const std::string& image() const { return image_; }

private:
    Address allocate(std::size_t size) {
        const Address address = base + image_.size();
        image_.resize(image_.size() + (size + 7) / 8 * 8);
        return address;
    }
    template <class Value>
    void put(Address address, Value value) {
        std::memcpy(&image_[address - base], &value, sizeof value);
    }
    Address with_text(std::size_t header, std::string_view text) {
        const Address address = allocate(header + text.size() + 1);
        text.copy(&image_[address - base + header], text.size());
        return address;
    }
    Address type(std::string_view name) {
        const Address type = allocate(32);
        put(type + layout_.object.type_name, with_text(0, name));
        return type;
    }
    Address string(std::string_view text) {
        const Address string = with_text(layout_.string.ascii_text, text);
        put(string + layout_.string.length, text.size());
        put(string + layout_.string.state, 0x19U << (layout_.free_threaded ? 8 : 2)); // compact ASCII
        return string;
    }

    Address sys_dict() {
        const Address entry = string("/srv"), list = allocate(40), dict = allocate(40), keys = allocate(72);
        put(entry + layout_.object.type, type("str"));
        put(list + layout_.object.type, type("list"));
        put(list + layout_.object.size, Address{1});
        put(list + layout_.object.list_items, list + 32);
        put(list + 32, entry);
        put(dict + layout_.object.type, type("dict"));
        put(dict + layout_.object.dict_keys, keys);
        const bool is_old = layout_.version <= 10;
        put(keys + 8, is_old ? 8 : 4 << 8); // the size of the indices
        put(keys + (is_old ? 32 : 24), 1);
        put(keys + 56, string("path"));
        put(keys + 64, list);
        return dict;
    }

    Address code(Address type, std::string_view name) {
        const std::string_view line_13 = layout_.version <= 9    ? std::string_view("\0\1", 2)
                                         : layout_.version == 10 ? "\10\1"
                                                                 : "\333\1\1";
        const Address code = allocate(200), table = with_text(layout_.object.bytes, line_13);
        put(table + layout_.object.size, line_13.size());
        put(code + layout_.object.type, type);
        put(code + layout_.code.file, string("/srv/shop/cart.py"));
        put(code + layout_.code.name, string(name));
        put(code + layout_.code.first_line, 12);
        put(code + layout_.code.line_table, table);
        return code;
    }

    /// Takes and returns what the thread state points to.
    Address call(Address code, Address on_stack, Address current) {
        const int version = layout_.version;
        const Address frame = allocate(112);
        put(frame + layout_.frame.code, code);
        put(frame + layout_.frame.instruction, version <= 10 ? 2 : code + layout_.code.bytecode + 2);
        put(frame + layout_.frame.previous, version <= 11 ? innermost_ : on_stack);
        if (version >= 12) {
            put(on_stack + layout_.frame.previous, innermost_);
            put(on_stack + layout_.frame.entry_mark, std::uint8_t{3});
        }
        innermost_ = frame;
        if (version <= 10) put(on_stack, frame);
        if (version <= 10 || version >= 13) return frame;
        if (version == 11) put(frame + layout_.frame.entry_mark, true);
        const Address cframe = on_stack + 32;
        put(cframe + layout_.cframe.current, frame);
        put(cframe + layout_.cframe.previous, current);
        return cframe;
    }

    Layout layout_;
    std::string image_ = std::string(runtime - base + 48, 0);
    Address innermost_ = 0;
};

const Fuzzer cpython_memory("cpython", read_samples, [] {
    Inputs seeds;
    for (int index = 0; index < versions; ++index) {
        const std::string image = Seed(oldest_version + index).image();
        seeds.push_back(static_cast<char>(index) + from_pieces({image, image}));
    }
    return seeds;
});

} // namespace
} // namespace pleat::fuzz
