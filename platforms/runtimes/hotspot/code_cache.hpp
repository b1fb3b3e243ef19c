#pragma once

#include "platforms/runtimes/hotspot/methods.hpp"

#include <map>

namespace pleat::hotspot {

/// Stands for a library, and holds the blobs that are no method's.
constexpr const char* generated_code = "[jvm]";

/// One piece of generated code: a `CodeBlob`.
struct Blob {
    enum class Kind : std::uint8_t { stub, adapter, interpreter, compiled };

    /// What its header says. Code that has taken its place differs in some of this.
    struct Header {
        Address begin = 0; ///< of the structure
        Address end = 0;
        Address name = 0;
        std::uint64_t compile_id = 0;

        bool operator==(const Header&) const = default;
    };

    Header header;
    Kind kind = Kind::stub;
    std::string name;
    Address code_begin = 0;
    Address code_end = 0;
    std::uint32_t frame_size = 0; ///< in bytes, with the return address; 0 if it has no fixed one

    // Only for a compiled method, an `nmethod`.
    Address method = 0;
    Address prologue_end = 0;
    /// A call that returns to one of these is to be deoptimised, and has its true return address in the frame.
    std::array<Address, 2> deopt_handlers{};
    std::uint32_t original_pc_offset = 0;
    Address descriptors = 0;
    Address descriptors_end = 0;
    Address scopes = 0;
    Address metadata = 0;

    bool is_deopt_handler(Address pc) const { return pc == deopt_handlers[0] || pc == deopt_handlers[1]; }
};

/// Finds the blob at an address, and the methods that compiled code stands for there.
class CodeCache {
public:
    CodeCache(RuntimeHost& host, const Layout& layout, Methods& methods)
        : host_(host), memory_(host.memory()), layout_(layout), methods_(methods) {}

    /// For when code may have been freed. Each blob is then checked before it is next used. Earlier results become
    /// invalid.
    void distrust();

    bool contains(Address address);
    /// Null outside any blob's code.
    const Blob* at(Address address);
    /// Whether a call in the blob returns to `pc`, or a safepoint lies there.
    bool is_return_address(const Blob& blob, Address pc);

    /// The compiler describes some addresses, such as each call's end. This is the first of them from `pc` on.
    std::optional<Address> next_described(const Blob& blob, Address pc);
    /// The methods at a described address, from the innermost inlined one to the blob's own. For any other address
    /// only the blob's own method, or its name, without a line. Empty if they cannot be read.
    const std::vector<Call>& calls_at(const Blob& blob, std::optional<Address> pc);

private:
    struct Heap {
        Address begin, end, segment_map;
        std::uint64_t segment_bits;
    };
    /// A `PcDesc`.
    struct Descriptor {
        std::int32_t pc_offset;
        std::uint32_t scope;
    };
    struct Entry {
        Blob blob;
        std::uint64_t checked_in = 0;
        std::optional<std::vector<Descriptor>> descriptors{};
        std::unordered_map<Address, bool> return_addresses{};
        std::unordered_map<std::uint32_t, std::vector<Call>> scopes{};
    };

    const Heap* heap_at(Address address);
    void read_heaps();
    std::optional<Address> block_at(const Heap& heap, Address address) const;
    std::optional<Blob> read_blob(Address block) const;
    Blob::Header header_of(const Record& record, Address begin, bool is_compiled) const;
    bool is_unchanged(const Blob& blob) const;
    void read_compiled(const Record& record, Blob& blob) const;
    const Descriptor* descriptor_from(const Blob& blob, Address pc);
    std::vector<Call> read_scopes(const Blob& blob, std::uint32_t scope);
    Entry& entry_of(const Blob& blob) { return blobs_.at(blob.header.end); }

    RuntimeHost& host_;
    MemoryReader memory_;
    const Layout& layout_;
    Methods& methods_;
    std::vector<Heap> heaps_;
    bool heaps_are_current_ = false;
    std::map<Address, Entry> blobs_; ///< by their ends
    std::uint64_t round_ = 0;        ///< of distrust
    std::size_t bytes_kept_ = 0;     ///< roughly
};

/// Whether the instruction before `pc` is a call.
bool follows_call(const MemoryReader& memory, Address pc);

} // namespace pleat::hotspot
