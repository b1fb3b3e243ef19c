#include "platforms/runtimes/cpython/frames.hpp"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <cstring>

namespace pleat::cpython {

/// Offsets in CPython's structures, which are fixed within a minor version. They come from its internal headers.
struct Layout {
    std::uint64_t version;
    Address first_interpreter; ///< _PyRuntimeState.interpreters.head
    Address next_interpreter;  ///< PyInterpreterState.next
    Address first_thread;      ///< PyInterpreterState.threads.head
    Address current;           ///< PyThreadState.cframe, or current_frame where there is no _PyCFrame
    std::optional<Address> frame_in_cframe;
    Address code;     ///< _PyInterpreterFrame.f_code
    Address previous; ///< _PyInterpreterFrame.previous
    /// Each C call of the interpreter has a _PyCFrame, and flags its first frame `is_entry`. Where this is absent, it
    /// begins with a frame without a function, which lies on the C stack.
    std::optional<Address> is_entry;
    Address first_line;                 ///< PyCodeObject.co_firstlineno
    Address ascii_header, other_header; ///< the sizes of PyASCIIObject and PyCompactUnicodeObject
};

namespace {

constexpr std::array<Layout, 3> layouts{{{0x030b, 40, 0, 16, 56, 8, 32, 48, 68, 72, 48, 72},
                                         {0x030c, 40, 0, 72, 56, 0, 0, 8, {}, 68, 40, 56},
                                         {0x030d, 632, 7264, 7344, 72, {}, 0, 8, {}, 68, 40, 56}}};

// The same in all of them.
constexpr Address next_thread = 8, previous_cframe = 16, frame_owner = 70;
constexpr Address object_type = 8, code_file = 112, code_name = 128, string_length = 16, string_state = 32;
constexpr std::uint8_t owned_by_c_stack = 3;
constexpr std::uint8_t compact_string = 1 << 5, ascii_string = 1 << 6;

// The records may be half made or damaged, so every walk is bounded.
constexpr std::size_t most_interpreters = 64, most_threads = 4096, most_frames = 1024, longest_text = 4096;
constexpr std::size_t most_codes = 4096;

/// The first `size` bytes of a structure in the process; zeros where they cannot be read.
class Record {
public:
    Record(const MemoryReader& memory, Address address, std::size_t size) : memory_(memory), size_(size) {
        read(address, address);
    }

    /// Becomes another of the same kind. A caller's frame mostly lies just below its callee's, so this reads from the
    /// start of the page.
    void move_to(Address address) {
        if (address >= start_ && address <= address_)
            address_ = address;
        else
            read(address, address - address % page_size);
    }

    template <class Value = Address>
    Value at(Address offset) const {
        Value value;
        std::memcpy(&value, &bytes_[address_ - start_ + offset], sizeof value);
        return value;
    }

private:
    static constexpr Address page_size = 4096;

    void read(Address address, Address start) {
        address_ = address;
        start_ = start;
        bytes_.assign(address - start + size_, 0);
        memory_(start, bytes_);
    }

    const MemoryReader& memory_;
    std::size_t size_;
    Address address_ = 0;
    Address start_ = 0;
    std::vector<std::uint8_t> bytes_;
};

/// `app.py`; `json/decoder.py` for an installed file, and `shop/__init__.py`.
std::string module_name(const std::string& file) {
    if (file.starts_with('<')) return file;
    std::size_t slash = file.rfind('/');
    if (const std::size_t packages = file.rfind("-packages/"); packages != file.npos)
        slash = file.find('/', packages);
    else if (const std::size_t library = file.rfind("/lib/python3"); library != file.npos)
        slash = file.find('/', library + std::strlen("/lib/"));
    else if (slash != file.npos && file.compare(slash, 3, "/__") == 0)
        slash = file.rfind('/', slash - 1);
    const std::string name = slash == file.npos ? file : file.substr(slash + 1);
    return name.ends_with(".py") ? name : name + ".py";
}

} // namespace

Address Frames::word_at(Address address) const {
    Address word = 0;
    return memory_(address, {reinterpret_cast<std::uint8_t*>(&word), sizeof word}) == sizeof word ? word : 0;
}

bool Frames::find() {
    for (const LoadedModule& loaded : host_.modules()) {
        const Module& module = *loaded.module;
        if (!module.name().starts_with("python") && !module.name().starts_with("libpython")) continue;
        const auto version = module.symbol("Py_Version"), runtime = module.symbol("_PyRuntime");
        const auto code_type = module.symbol("PyCode_Type");
        if (!version || !runtime || !code_type) continue;
        const auto known = std::ranges::find(layouts, word_at(loaded.bias + *version) >> 16, &Layout::version);
        if (known == layouts.end()) continue;
        layout_ = &*known;
        begin_ = loaded.begin;
        end_ = loaded.end;
        runtime_ = loaded.bias + *runtime;
        code_type_ = loaded.bias + *code_type;
    }
    return layout_ != nullptr;
}

void Frames::read(const NativeStack& stack, std::vector<RuntimeFrame>& frames) {
    Address& last_state = thread_states_[stack.thread];
    if (!stack.is_current || stack.frame_ends.empty() || read_thread(last_state, stack, frames)) return;
    if (std::ranges::none_of(stack.positions, [&](Address at) { return at >= begin_ && at < end_; })) return;
    Address interpreter = word_at(runtime_ + layout_->first_interpreter);
    for (std::size_t interpreters = 0, threads = 0; interpreter != 0 && interpreters < most_interpreters;
         ++interpreters, interpreter = word_at(interpreter + layout_->next_interpreter)) {
        for (Address state = word_at(interpreter + layout_->first_thread); state != 0 && ++threads < most_threads;
             state = word_at(state + next_thread)) {
            if (!read_thread(state, stack, frames)) continue;
            last_state = state;
            return;
        }
    }
}

/// Each C call of the interpreter keeps a record on the C stack. Its address tells whether the thread state is this
/// thread's, in any pid namespace and after a fork, and which of the unwound frames runs those functions.
bool Frames::read_thread(Address thread_state, const NativeStack& stack, std::vector<RuntimeFrame>& frames) {
    if (thread_state == 0) return false;
    const std::size_t earlier = frames.size();
    Address cframe = word_at(thread_state + layout_->current);
    Address frame = layout_->frame_in_cframe ? word_at(cframe + *layout_->frame_in_cframe) : cframe;
    Record record(memory_, frame, frame_owner + 1);
    std::vector<Address> codes; // of one call of the interpreter
    for (std::size_t depth = 0; frame != 0 && depth < most_frames; ++depth) {
        record.move_to(frame);
        const bool has_function = layout_->is_entry || record.at<std::uint8_t>(frame_owner) != owned_by_c_stack;
        // A function that calls itself is listed once.
        if (const Address code = record.at(layout_->code); has_function && (codes.empty() || codes.back() != code))
            codes.push_back(code);
        if (layout_->is_entry ? record.at<std::uint8_t>(*layout_->is_entry) != 0 : !has_function) {
            const Address on_stack = layout_->is_entry ? cframe : frame;
            const auto end = std::ranges::find_if(stack.frame_ends, [&](Address one) { return one > on_stack; });
            if (on_stack < stack.sp || end == stack.frame_ends.end()) break;
            for (const Address code : codes)
                if (const ProcedureId procedure = procedure_of(code); procedure != any_procedure)
                    frames.push_back({procedure, static_cast<std::size_t>(end - stack.frame_ends.begin())});
            codes.clear();
            if (layout_->is_entry) cframe = word_at(cframe + previous_cframe);
        }
        frame = record.at(layout_->previous);
    }
    return frames.size() > earlier;
}

ProcedureId Frames::procedure_of(Address code) {
    const Record record(memory_, code, code_name + sizeof(Address));
    if (record.at(object_type) != code_type_) return any_procedure;
    if (codes_.size() == most_codes) codes_.clear();
    Code& known = codes_[code];
    const std::array<std::uint64_t, 3> identity{record.at(code_file), record.at(code_name),
                                                record.at<std::uint32_t>(layout_->first_line)};
    if (known.identity == identity) return known.procedure;

    const std::string file = text_of(record.at(code_file)), name = text_of(record.at(code_name));
    if (file.empty() || name.empty()) return any_procedure;
    known = {identity, host_.number({{module_name(file), name}, file, {CodeKind::Form::python}})};
    return known.procedure;
}

std::string Frames::text_of(Address string) const {
    const Record header(memory_, string, string_state + 1);
    const auto state = header.at<std::uint8_t>(string_state);
    const std::size_t length = header.at(string_length), width = state >> 2 & 7;
    if (!(state & compact_string) || length > longest_text || width > sizeof(char32_t)) return {};
    std::vector<std::uint8_t> bytes(length * width);
    const Address start = string + (state & ascii_string ? layout_->ascii_header : layout_->other_header);
    if (bytes.empty() || memory_(start, bytes) != bytes.size()) return {};
    std::u32string characters(length, 0);
    for (std::size_t index = 0; index < length; ++index) std::memcpy(&characters[index], &bytes[index * width], width);
    return boost::locale::conv::utf_to_utf<char>(characters);
}

} // namespace pleat::cpython
