#pragma once

#include "platforms/runtimes/hotspot/frames.hpp"

#include <map>

// A JVM's memory in a few kilobytes, written out field by field, for the unit tests and the fuzzer.
namespace pleat::jvm_image {

using Bytes = std::vector<std::uint8_t>;

/// Writes it, in the manner of HotSpot 17 and 21.
class Writer {
public:
    /// It leaves the field named out of its tables.
    explicit Writer(std::uint64_t version = 17, std::string_view lacking = "");

    std::string bytes;

    /// These return the address of the `Method`, and of the code.
    Address method(const std::string& holder, const std::string& name, const Bytes& line_table = {});
    Address stub(const std::string& name, const Bytes& code, std::uint32_t frame_words = 0);
    struct Compiled {
        Address method = 0;
        Bytes code;
        std::uint32_t frame_words = 0;
        std::uint32_t prologue_size = 0;
        std::vector<std::pair<std::uint32_t, std::uint32_t>> descriptors{}; ///< an offset in the code, and in `scopes`
        Bytes scopes{};
        std::vector<Address> metadata{};
        std::uint32_t deopt_handler = 0; ///< its offset in the code; the original pc is then the frame's first word
    };
    Address compiled(const Compiled& method);
    /// The next blob takes the place of the one that has this code.
    void free_code(Address code);
    void rename_class(Address method, const std::string& holder);
    void collect_garbage();
    Address bytecodes_of(Address method) const;

    /// Puts these words at `stack`, and the stack pointer there.
    void set_stack(const std::vector<Address>& words);
    void set_register(std::uint8_t dwarf_number, Address value);
    static const Address stack;
    /// The stub through which the JVM calls Java returns there.
    Address call_stub_return = 0;

private:
    void put(Address address, std::uint64_t value, std::size_t size = sizeof(Address));
    Address get(Address address) const;
    void copy(Address address, std::span<const std::uint8_t> from);
    Address allocate(std::size_t size);
    Address text(std::string_view characters, std::size_t room_before = 0);
    Address symbol(std::string_view characters);
    void write_tables(const std::map<std::string, Address>& statics, std::string_view lacking);
    Address blob(const std::string& name, const Bytes& code, std::uint32_t frame_words, std::size_t data_size);

    Address next_data_;
    Address next_code_;
    Address segment_map_ = 0;
    Address collections_ = 0;
    std::uint32_t compilations_ = 0;
};

/// Reads any bytes as such an image.
class Reader final : public RuntimeHost {
public:
    explicit Reader(const std::string& bytes);

    /// The frames from the image's registers outwards, such as `shop.Cart.total:12`, and `[shop.Cart.price:7]` for an
    /// inlined one. The last is `native` on reaching other code, or `?` where no caller is known. A register of 0 is
    /// not known.
    std::vector<std::string> walk(bool interrupted = true);
    std::vector<std::string> notices;
    std::vector<RuntimeFunction> functions;

    int pid() const override { return 1; }
    MemoryReader memory() const override;
    std::span<const LoadedModule> modules() const override { return {}; }
    ProcedureId number(const RuntimeFunction& function) override;
    void notice(const std::string& text) override { notices.push_back(text); }

private:
    const std::string& bytes_;
    hotspot::Frames frames_;
};

/// An interpreted `main` that the JVM has called, and the compiled `total` that it calls. That has `price` inlined,
/// which calls a stub.
struct Shop : Writer {
    explicit Shop(std::uint64_t version = 17);

    /// Writes a stack of these words above which main's frame lies, and the pc.
    void stop_at(Address pc, std::vector<Address> words, bool main_is_calling = true);

    Address main, total, price;
    Address interpreter, total_code, copy_stub;
    /// Returned to from `total`, and from the stub.
    Address in_main, in_total;
    static const Address main_frame;
};

} // namespace pleat::jvm_image
