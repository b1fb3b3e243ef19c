#include "platforms/runtimes/cpython/objects.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <cstring>

namespace pleat::cpython {
namespace {

constexpr std::size_t longest_text = 4096, most_bytes = 256 * 1024, most_items = 1024;
constexpr Address word = sizeof(Address);

/// The bits of PyASCIIObject.state, after those that say whether it is interned.
constexpr unsigned width_bits = 7, compact_bit = 8, ascii_bit = 16;

/// Where a PyDictKeysObject has its entries.
struct Entries {
    Address first = 0;
    std::uint64_t count = 0;
    std::size_t words = 3; ///< a hash unless all keys are strings, a key and a value
};

Entries entries_up_to_3_10(MemoryView& memory, Address keys) {
    constexpr Address dk_size = 8, dk_nentries = 32, dk_indices = 40;
    const Address slots = memory.at(keys + dk_size);
    return {keys + dk_indices + slots * (slots <= UINT8_MAX ? 1 : 2), memory.at(keys + dk_nentries)};
}

Entries entries_from_3_11(MemoryView& memory, Address keys) {
    constexpr Address dk_log2_index_bytes = 9, dk_kind = 10, dk_nentries = 24, dk_indices = 32;
    const Address index_bytes = Address{1} << (memory.at<std::uint8_t>(keys + dk_log2_index_bytes) % 32);
    const bool has_hashes = memory.at<std::uint8_t>(keys + dk_kind) == 0;
    return {keys + dk_indices + index_bytes, memory.at(keys + dk_nentries), has_hashes ? 3U : 2U};
}

} // namespace

template <class Element>
std::vector<Element> Objects::array(Address first, std::uint64_t count, std::size_t most) {
    if (count > most) return {};
    std::vector<Element> elements(count);
    if (!memory_.read(first, {reinterpret_cast<std::uint8_t*>(elements.data()), count * sizeof(Element)})) return {};
    return elements;
}

bool Objects::is_type_named(Address type, std::string_view name) {
    const auto found = array<char>(memory_.at(type + layout_.object.type_name), name.size() + 1, longest_text);
    return !found.empty() && found.back() == 0 && name == found.data();
}

std::string Objects::text(Address string) {
    const int interned_bits = layout_.free_threaded && layout_.version >= 14 ? 8 : 2;
    const unsigned state = memory_.at<std::uint32_t>(string + layout_.string.state) >> interned_bits;
    const std::size_t length = memory_.at(string + layout_.string.length), width = state & width_bits;
    if (length > longest_text || width == 0 || width > sizeof(char32_t)) return {};

    const Address after_ascii = string + layout_.string.ascii_text;
    const Address after_compact = after_ascii + (layout_.version >= 12 ? 2 : 3) * word;
    const Address start = !(state & compact_bit) ? memory_.at(after_compact)
                          : state & ascii_bit    ? after_ascii
                                                 : after_compact;
    const auto bytes = array<std::uint8_t>(start, length * width, most_bytes);
    std::u32string characters(bytes.size() / width, 0);
    for (std::size_t i = 0; i < characters.size(); ++i) std::memcpy(&characters[i], &bytes[i * width], width);
    return boost::locale::conv::utf_to_utf<char>(characters);
}

std::optional<std::vector<std::uint8_t>> Objects::bytes(Address object) {
    const std::uint64_t size = memory_.at(object + layout_.object.size);
    auto bytes = array<std::uint8_t>(object + layout_.object.bytes, size, most_bytes);
    return bytes.size() == size ? std::optional(std::move(bytes)) : std::nullopt;
}

std::vector<Address> Objects::list(Address list) {
    if (!is_a(list, "list")) return {};
    return array<Address>(memory_.at(list + layout_.object.list_items), memory_.at(list + layout_.object.size),
                          most_items);
}

std::vector<std::pair<Address, Address>> Objects::items(Address dict) {
    if (!is_a(dict, "dict")) return {};
    const Address keys = memory_.at(dict + layout_.object.dict_keys);
    const Entries entries = (layout_.version <= 10 ? entries_up_to_3_10 : entries_from_3_11)(memory_, keys);
    if (entries.count > most_items) return {};
    const auto words = array<Address>(entries.first, entries.count * entries.words, most_items * entries.words);
    std::vector<std::pair<Address, Address>> items;
    for (std::size_t end = entries.words; end <= words.size(); end += entries.words)
        if (words[end - 1] != 0) items.emplace_back(words[end - 2], words[end - 1]);
    return items;
}

} // namespace pleat::cpython
