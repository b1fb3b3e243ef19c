#include "platforms/runtimes/hotspot/code_cache.hpp"

#include "platforms/elf/look_ahead.hpp"

namespace pleat::hotspot {
namespace {

constexpr std::size_t most_heaps = 8, most_hops = 1024, longest_name = 64;
constexpr std::uint64_t most_segment_bits = 16, largest_frame = 1 << 20, largest_blob = 64 << 20;
constexpr std::size_t most_descriptor_bytes = 1 << 20, deepest_inlining = 128;
constexpr std::size_t most_bytes_kept = 8 << 20, bytes_per_note = 64;
/// In the map of a heap's segments. Any other value tells how many to go back towards the start of their block.
constexpr std::uint8_t unused_segment = 0xff;
/// A scope starts with three numbers.
constexpr std::size_t scope_head_size = 15;

Blob::Kind kind_named(std::string_view name) {
    if (name == "nmethod" || name == "native nmethod") return Blob::Kind::compiled;
    if (name == "Interpreter") return Blob::Kind::interpreter;
    return name == "I2C/C2I adapters" ? Blob::Kind::adapter : Blob::Kind::stub;
}

/// Version 23 has turned pointers into offsets.
Address address_in(const Record& record, Field field, Address base) {
    return field.size == sizeof(Address) ? record[field] : base + static_cast<Address>(record.signed_at(field));
}

} // namespace

bool follows_call(const MemoryReader& memory, Address pc) {
    constexpr std::size_t longest_call = 8;
    const Record before(memory, pc - longest_call, longest_call);
    return before.bytes().size() == longest_call && ends_with_call(before.bytes());
}

void CodeCache::distrust() {
    ++round_;
    heaps_are_current_ = false;
    if (bytes_kept_ < most_bytes_kept) return;
    blobs_.clear();
    bytes_kept_ = 0;
}

void CodeCache::read_heaps() {
    const Address list = read_field(memory_, layout_.code_cache.heaps);
    const Address first = read_field(memory_, layout_.code_cache.data, list);
    const std::size_t count = std::min(read_field(memory_, layout_.code_cache.length, list), most_heaps);
    // They are made at the JVM's start, and never move.
    heaps_are_current_ = count > 0;
    if (count == heaps_.size()) return;
    heaps_.clear();
    const auto& fields = layout_.code_heap;
    for (std::size_t i = 0; i < count; ++i) {
        const Address heap = read_pointer(memory_, first + i * sizeof(Address));
        const Heap found{read_field(memory_, fields.low_boundary, heap + fields.memory),
                         read_field(memory_, fields.high_boundary, heap + fields.memory),
                         read_field(memory_, fields.low_boundary, heap + fields.segmap),
                         read_field(memory_, fields.log2_segment_size, heap)};
        if (found.segment_map != 0 && found.segment_bits <= most_segment_bits) heaps_.push_back(found);
    }
}

const CodeCache::Heap* CodeCache::heap_at(Address address) {
    const auto find = [&]() -> const Heap* {
        const auto holds = [&](const Heap& heap) { return heap.begin <= address && address < heap.end; };
        const auto heap = std::ranges::find_if(heaps_, holds);
        return heap == heaps_.end() ? nullptr : &*heap;
    };
    if (!find() && !heaps_are_current_) read_heaps();
    return find();
}

bool CodeCache::contains(Address address) { return heap_at(address) != nullptr; }

std::optional<Address> CodeCache::block_at(const Heap& heap, Address address) const {
    std::uint64_t segment = (address - heap.begin) >> heap.segment_bits;
    for (std::size_t hops = 0; hops < most_hops; ++hops) {
        std::uint8_t back = unused_segment;
        memory_(heap.segment_map + segment, {&back, 1});
        if (back == 0) return heap.begin + (segment << heap.segment_bits);
        if (back == unused_segment || back > segment) break;
        segment -= back;
    }
    return std::nullopt;
}

Blob::Header CodeCache::header_of(const Record& record, Address begin, bool is_compiled) const {
    return {begin, begin + std::min(record[layout_.code_blob.size], largest_blob), record[layout_.code_blob.name],
            is_compiled ? record[layout_.nmethod.compile_id] : 0};
}

bool CodeCache::is_unchanged(const Blob& blob) const {
    const Address begin = blob.header.begin;
    return read_field(memory_, layout_.heap_block.used, begin - layout_.heap_block.size) != 0 &&
           blob.header == header_of({memory_, begin, layout_.nmethod.size}, begin, blob.kind == Blob::Kind::compiled);
}

std::optional<Blob> CodeCache::read_blob(Address block) const {
    if (read_field(memory_, layout_.heap_block.used, block) == 0) return std::nullopt;
    const auto& fields = layout_.code_blob;
    const Address begin = block + layout_.heap_block.size;
    const Record record(memory_, begin, layout_.nmethod.size);
    Blob blob;
    blob.name = decode_name(Record(memory_, record[fields.name], longest_name).up_to_zero()).value_or("");
    blob.kind = kind_named(blob.name);
    blob.header = header_of(record, begin, blob.kind == Blob::Kind::compiled);
    blob.code_begin = address_in(record, fields.code, begin);
    blob.code_end = address_in(record, fields.data_offset, begin);
    if (const std::uint64_t words = record[fields.frame_size]; words < largest_frame / sizeof(Address))
        blob.frame_size = static_cast<std::uint32_t>(words * sizeof(Address));
    if (blob.kind == Blob::Kind::compiled) read_compiled(record, blob);
    if (blob.name.empty() || blob.code_begin <= begin || blob.code_end > blob.header.end) return std::nullopt;
    return blob;
}

void CodeCache::read_compiled(const Record& record, Blob& blob) const {
    const auto& fields = layout_.nmethod;
    const Address begin = blob.header.begin;
    blob.method = record[fields.method];
    blob.prologue_end = address_in(record, layout_.code_blob.frame_complete_offset, blob.code_begin);
    blob.deopt_handlers = {address_in(record, fields.deopt_handler, begin),
                           address_in(record, fields.deopt_mh_handler, begin)};
    blob.original_pc_offset = static_cast<std::uint32_t>(record[fields.orig_pc_offset]);

    const Address tables = fields.immutable_data ? record[fields.immutable_data] : begin;
    blob.scopes = address_in(record, fields.scopes_data, tables);
    blob.descriptors = address_in(record, fields.scopes_pcs_offset, tables);
    blob.descriptors_end = fields.immutable_data ? blob.scopes : address_in(record, fields.dependencies_offset, tables);
    if (layout_.code_blob.mutable_data)
        blob.metadata = record[layout_.code_blob.mutable_data] + record[layout_.code_blob.relocation_size];
    else
        blob.metadata = (fields.immutable_data ? blob.code_end : begin) + record[fields.metadata_offset];
}

const Blob* CodeCache::at(Address address) {
    const Heap* const heap = heap_at(address);
    if (!heap) return nullptr;
    const auto in_code = [&](const Blob& blob) {
        return blob.code_begin <= address && address < blob.code_end ? &blob : nullptr;
    };
    if (const auto known = blobs_.upper_bound(address);
        known != blobs_.end() && known->second.blob.header.begin <= address) {
        Entry& entry = known->second;
        if (entry.checked_in == round_ || is_unchanged(entry.blob)) {
            entry.checked_in = round_;
            return in_code(entry.blob);
        }
        blobs_.erase(known);
    }
    const std::optional<Address> block = block_at(*heap, address);
    std::optional<Blob> blob = block ? read_blob(*block) : std::nullopt;
    if (!blob || !in_code(*blob)) return nullptr;

    // Those that it overlaps are gone. But one that has been handed out in this round must stay in place.
    const auto first = blobs_.upper_bound(blob->header.begin);
    auto last = first;
    for (; last != blobs_.end() && last->second.blob.header.begin < blob->header.end; ++last)
        if (last->second.checked_in == round_) return nullptr;
    blobs_.erase(first, last);
    bytes_kept_ += sizeof(Entry) + bytes_per_note;
    const Address end = blob->header.end;
    return &blobs_.emplace(end, Entry{std::move(*blob), round_}).first->second.blob;
}

bool CodeCache::is_return_address(const Blob& blob, Address pc) {
    // The interpreter pushes its return addresses, and jumps.
    if (blob.kind == Blob::Kind::interpreter || blob.is_deopt_handler(pc)) return true;
    const auto [note, is_new] = entry_of(blob).return_addresses.try_emplace(pc);
    if (is_new) {
        note->second = follows_call(memory_, pc) || next_described(blob, pc) == pc;
        bytes_kept_ += bytes_per_note;
    }
    return note->second;
}

const CodeCache::Descriptor* CodeCache::descriptor_from(const Blob& blob, Address pc) {
    std::optional<std::vector<Descriptor>>& all = entry_of(blob).descriptors;
    if (!all) {
        const auto& fields = layout_.pc_desc;
        const std::size_t size = blob.descriptors_end - blob.descriptors;
        const Record table(memory_, blob.descriptors, size <= most_descriptor_bytes ? size : 0);
        all.emplace();
        for (std::size_t at = 0; at + fields.size <= table.bytes().size(); at += fields.size) {
            const auto member = [&](Field field) { return table[{at + field.offset, field.size}]; };
            const Descriptor next{static_cast<std::int32_t>(member(fields.pc_offset)),
                                  static_cast<std::uint32_t>(member(fields.scope_decode_offset))};
            // Sentinels stand at both ends, and have no scope.
            if (next.scope != 0 && (all->empty() || all->back().pc_offset < next.pc_offset)) all->push_back(next);
        }
        bytes_kept_ += all->capacity() * sizeof(Descriptor);
    }
    const auto offset = static_cast<std::int32_t>(pc - blob.code_begin);
    const auto found = std::ranges::lower_bound(*all, offset, {}, &Descriptor::pc_offset);
    return found == all->end() ? nullptr : &*found;
}

std::optional<Address> CodeCache::next_described(const Blob& blob, Address pc) {
    const Descriptor* const descriptor = descriptor_from(blob, pc);
    return descriptor ? std::optional(blob.code_begin + static_cast<Address>(descriptor->pc_offset)) : std::nullopt;
}

const std::vector<Call>& CodeCache::calls_at(const Blob& blob, std::optional<Address> pc) {
    const Descriptor* const descriptor = pc ? descriptor_from(blob, *pc) : nullptr;
    const std::uint32_t scope = descriptor ? descriptor->scope : 0;
    std::vector<Call>& calls = entry_of(blob).scopes[scope];
    if (!calls.empty()) return calls;
    if (scope != 0)
        calls = read_scopes(blob, scope);
    else if (blob.kind != Blob::Kind::compiled)
        calls = {{host_.number({{generated_code, blob.name}, "", {CodeKind::Form::jit, CodeKind::Owner::runtime}})}};
    else if (const Method* const method = methods_.at(blob.method))
        calls = {method->call};
    bytes_kept_ += bytes_per_note + calls.capacity() * sizeof(Call);
    return calls;
}

std::vector<Call> CodeCache::read_scopes(const Blob& blob, std::uint32_t scope) {
    std::vector<Call> calls;
    while (scope != 0) {
        const Record head(memory_, blob.scopes + scope, scope_head_size);
        NumberStream stream(head.bytes(), layout_.numbers_exclude_zero());
        scope = stream.number();
        // Both count from 1. A bytecode's number of 0 stands for the method's entry.
        const Address index = stream.number();
        const std::uint32_t bytecode = std::max(stream.number(), 1U) - 1;
        if (stream.failed() || index == 0 || calls.size() == deepest_inlining) return {};
        const Method* const method = methods_.at(read_pointer(memory_, blob.metadata + (index - 1) * sizeof(Address)));
        if (!method) return {};
        calls.push_back(method->at(bytecode));
    }
    return calls;
}

} // namespace pleat::hotspot
