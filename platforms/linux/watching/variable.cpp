#include "platforms/linux/watching/variable.hpp"

#include "common/nearest.hpp"
#include "common/text.hpp"
#include "platforms/linux/watching/declarations.hpp"

#include <bit>
#include <dwarf.h>

namespace pleat {
namespace {

using Kind = ValueType::Kind;

constexpr int deepest_nesting = 50;
constexpr std::size_t most_listed = 12;

/// Decimal, hex or octal, as in C.
std::int64_t parse_integer(std::string_view text) {
    std::string digits(trimmed(text));
    if (digits.starts_with("0o")) digits.erase(1, 1);
    char* end = nullptr;
    errno = 0;
    const std::int64_t number = std::strtoll(digits.c_str(), &end, 0);
    if (digits.empty() || *end != '\0' || errno != 0) fail("\"{}\" is no number; write 66, 0x42 or 0102", text);
    return number;
}

std::string some_of(std::vector<std::string> names) {
    if (names.size() > most_listed) {
        names[most_listed - 1] = fmt::format("{} more", names.size() - most_listed + 1);
        names.resize(most_listed);
    }
    return listed(names, "or");
}

Declaration choose(std::vector<Declaration> found, const std::string& wanted) {
    const auto homeless = [](const Declaration& declaration) { return declaration.address == 0; };
    if (std::ranges::all_of(found, homeless)) fail("{} {}", found.front().name, found.front().problem);
    std::erase_if(found, homeless);
    if (std::ranges::count(found, wanted, &Declaration::name) > 0)
        std::erase_if(found, [&](const Declaration& declaration) { return declaration.name != wanted; });

    // Of one variable's declarations, the definition comes with the fullest type.
    std::map<Address, Declaration> places;
    for (Declaration& declaration : found) {
        Dwarf_Word size = 0;
        if (!places.contains(declaration.address) ||
            (declaration.type && dwarf_aggregate_size(&*declaration.type, &size) == 0))
            places[declaration.address] = declaration;
    }
    if (places.size() == 1) return places.begin()->second;
    std::vector<std::string> names;
    for (const auto& [address, declaration] : places)
        names.push_back(declaration.file.empty() ? fmt::format("{} at {:#x}", declaration.name, address)
                                                 : declaration.file + "::" + declaration.name);
    fail("{} is ambiguous. Did you mean {}?", wanted, some_of(names));
}

/// The executable comes first, and a library's debug information is read only if it is likely to have the name.
Declaration find_declaration(const Process& process, const std::string& wanted, bool by_symbol) {
    std::vector<LoadedModule> modules = process.space.modules();
    std::ranges::stable_partition(modules, &LoadedModule::executable);
    std::vector<std::string> own_names;
    std::optional<Declaration> homeless;
    bool has_debug_information = false;
    for (const LoadedModule& loaded : modules) {
        Declarations symbols = search_symbols(loaded, wanted);
        if (by_symbol && !symbols.matching.empty()) return choose(symbols.matching, wanted);
        Declarations described;
        if (loaded.executable || !symbols.matching.empty() || loaded.module->has_section(".debug_info"))
            described = search_debug_information(process.space, loaded, wanted);
        if (std::ranges::any_of(described.matching, &Declaration::address)) return choose(described.matching, wanted);
        if (!symbols.matching.empty()) return choose(symbols.matching, wanted);
        if (!loaded.executable) continue;
        has_debug_information = loaded.module->dwarf() != nullptr;
        own_names = has_debug_information ? described.other_names : symbols.other_names;
        if (!described.matching.empty()) homeless = described.matching.front();
    }
    const std::string hint = did_you_mean(wanted, own_names);
    if (homeless) fail("{} {}{}{}", homeless->name, homeless->problem, hint.empty() ? "" : ". ", hint);
    const char* const remedy =
        has_debug_information ? "" : " It has no debug information: build with -g, or write symbol+offset:type.";
    throw UnknownVariable(fmt::format("there is no variable {}.{}{}{}", wanted, hint.empty() ? "" : " ", hint, remedy),
                          !hint.empty());
}

ValueType integer_of_size(std::size_t size) {
    return size <= sizeof(Address) && std::has_single_bit(size) ? ValueType{Kind::signed_integer, size} : ValueType{};
}

/// Follows members and subscripts from a variable down to a part of it.
class Walk {
public:
    Walk(const Process& process, const Declaration& root)
        : process_(process), name_(root.name), address_(root.address), fortran_(root.fortran) {
        enter(root.type);
    }

    void follow(std::string_view path) {
        while (!(path = trimmed(path)).empty()) {
            const bool arrow = path.starts_with("->");
            if (arrow || path[0] == '.' || path[0] == '%') {
                const std::size_t start = arrow ? 2 : 1,
                                  end = std::min(path.find_first_of(".%[(-", start), path.size());
                member(std::string(trimmed(path.substr(start, end - start))));
                name_ += path.substr(0, end);
                path.remove_prefix(end);
            } else if (const std::size_t end = path.find(path[0] == '[' ? ']' : ')');
                       end != path.npos && (path[0] == '[' || path[0] == '(')) {
                subscripts(path.substr(1, end - 1));
                name_ += path.substr(0, end + 1);
                path.remove_prefix(end + 1);
            } else {
                fail("expected .member, ->member, [index] or (index) at \"{}\"", path);
            }
        }
    }

    Variable variable() {
        Variable variable{
            .name = name_, .address = address_, .size = size_below(0), .element = element_type(), .fortran = fortran_};
        if (dimensions_.size() == 1 && variable.element.size == element_size())
            variable.first_index = dimensions_.front().first;
        if (dimensions_.size() == 1 && !dimensions_.front().count)
            fail("the size of {} is not known; name an element", name_);
        if (bits_ != 0) {
            variable.address += first_bit_ / 8;
            variable.element.first_bit = first_bit_ % 8;
            variable.element.bits = bits_;
            variable.size = variable.element.size = (first_bit_ % 8 + bits_ + 7) / 8;
            if (variable.size > sizeof(Address)) fail("{} is spread over more than 8 bytes", name_);
        }
        return variable;
    }

private:
    struct Dimension {
        std::int64_t first = 0;
        std::optional<std::int64_t> count;
    };

    /// Leaves the dimensions with the slowest first, and `type_` as that of an element.
    void enter(std::optional<Dwarf_Die> type) {
        for (int depth = 0; type && dwarf_tag(&*type) == DW_TAG_array_type && depth < deepest_nesting;
             type = type_of(*type), ++depth) {
            if (dwarf_hasattr(&*type, DW_AT_data_location))
                fail("{} is allocatable or a pointer, and so has no fixed address", name_);
            for (Dwarf_Die& range : children_of(*type)) {
                Dimension dimension{number_in(range, DW_AT_lower_bound).value_or(fortran_),
                                    number_in(range, DW_AT_count)};
                if (const auto last = number_in(range, DW_AT_upper_bound))
                    dimension.count = *last - dimension.first + 1;
                dimensions_.insert(fortran_ ? dimensions_.begin() : dimensions_.end(), dimension);
            }
        }
        if (!type) fail("the type of {} is not known; write symbol+offset:type", name_);
        type_ = *type;
    }

    std::size_t element_size() {
        Dwarf_Word size = 0;
        if (dwarf_aggregate_size(&type_, &size) != 0)
            size = static_cast<Dwarf_Word>(std::max(dwarf_bytesize(&type_), 0));
        return size;
    }

    std::size_t size_below(std::size_t skipped) {
        std::size_t size = element_size();
        for (const Dimension& dimension : std::span(dimensions_).subspan(skipped))
            size *= static_cast<std::size_t>(dimension.count.value_or(0));
        return size;
    }

    bool is_pointer() { return dwarf_tag(&type_) == DW_TAG_pointer_type || dwarf_tag(&type_) == DW_TAG_reference_type; }

    void dereference() {
        address_ = process_.read_word(address_).value_or(0);
        if (address_ == 0) fail("{} is null now; attach with --pid once it is set", name_);
        enter(type_of(type_));
    }

    void subscripts(std::string_view list) {
        std::vector<std::int64_t> indices;
        for (std::size_t start = 0, end = 0; end != list.npos; start = end + 1)
            indices.push_back(parse_integer(list.substr(start, (end = list.find(',', start)) - start)));
        if (fortran_) std::ranges::reverse(indices);
        if (fortran_ && indices.size() != dimensions_.size()) fail("{} has {} dimensions", name_, dimensions_.size());
        for (const std::int64_t index : indices) {
            if (dimensions_.empty() && is_pointer()) {
                dereference();
                dimensions_.insert(dimensions_.begin(), Dimension{});
            }
            if (dimensions_.empty()) fail("{} is no array", name_);
            const auto [first, count] = dimensions_.front();
            if (count.value_or(0) > 0 && (index < first || index >= first + *count))
                fail("{} is outside the bounds of {}, {} to {}", index, name_, first, first + *count - 1);
            address_ += (static_cast<Address>(index) - static_cast<Address>(first)) * size_below(1);
            dimensions_.erase(dimensions_.begin());
        }
    }

    void member(const std::string& name) {
        if (dimensions_.empty() && is_pointer()) dereference();
        std::vector<std::string> others;
        if (dimensions_.empty() && find_member(type_, fortran_ ? lower_case(name) : name, 0, others)) return;
        if (others.empty()) fail("{} has no members", name_);
        fail("{} has no member {}. Did you mean {}?", name_, name, some_of(others));
    }

    /// A type's own members hide those of its bases and unnamed members.
    bool find_member(Dwarf_Die holder, const std::string& name, int depth, std::vector<std::string>& others) {
        std::vector<Dwarf_Die> parts = children_of(holder);
        std::ranges::stable_partition(parts, [](Dwarf_Die part) { return dwarf_diename(&part) != nullptr; });
        for (Dwarf_Die& part : parts) {
            const int tag = dwarf_tag(&part);
            if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || dwarf_hasattr(&part, DW_AT_declaration))
                continue;
            const auto offset = number_in(part, DW_AT_data_member_location);
            if (!offset && tag == DW_TAG_inheritance) continue; // a virtual base moves about
            const char* const own_name = dwarf_diename(&part);
            const auto type = type_of(part);
            if (own_name && own_name == name) {
                enter(type);
                place_bits(part);
            } else if (own_name) {
                others.emplace_back(own_name);
                continue;
            } else if (!type || depth > deepest_nesting || !find_member(*type, name, depth + 1, others)) {
                continue;
            }
            address_ += static_cast<Address>(offset.value_or(0));
            return true;
        }
        return false;
    }

    void place_bits(Dwarf_Die& part) {
        const std::int64_t bits = number_in(part, DW_AT_bit_size).value_or(0);
        const auto from_top = number_in(part, DW_AT_bit_offset); // before DWARF 5
        bits_ = static_cast<unsigned>(bits);
        first_bit_ =
            static_cast<unsigned>(from_top ? 8 * number_in(part, DW_AT_byte_size).value_or(0) - *from_top - bits
                                           : number_in(part, DW_AT_data_bit_offset).value_or(0));
    }

    ValueType element_type() {
        if (is_pointer()) return {Kind::address, sizeof(Address)};
        const int tag = dwarf_tag(&type_);
        const std::size_t size = element_size();
        if (tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) return {};
        Dwarf_Die base = type_of(type_).value_or(type_);
        const std::int64_t encoding = number_in(base, DW_AT_encoding).value_or(DW_ATE_signed);
        const std::size_t real_size = encoding == DW_ATE_complex_float ? size / 2 : encoding == DW_ATE_float ? size : 0;
        const bool x87 = real_size == sizeof(long double) && dwarf_diename(&type_) &&
                         std::strstr(dwarf_diename(&type_), "long double");
        if (real_size == sizeof(float) || real_size == sizeof(double) || x87) return {Kind::real, real_size};
        if (real_size != 0 || integer_of_size(size).size != size) return {};

        ValueType type{encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? Kind::signed_integer
                                                                                   : Kind::unsigned_integer,
                       size};
        for (Dwarf_Die& constant : children_of(type_))
            if (const auto value = number_in(constant, DW_AT_const_value); value && dwarf_diename(&constant))
                type.enumerators.emplace_back(dwarf_diename(&constant), *value);
        return type;
    }

    const Process& process_;
    std::string name_;
    Address address_;
    bool fortran_;
    Dwarf_Die type_{};
    std::vector<Dimension> dimensions_;
    unsigned first_bit_ = 0;
    unsigned bits_ = 0;
};

/// The colon that is not one of a pair.
std::size_t type_separator(const std::string& text) {
    const std::size_t colon = text.rfind(':');
    return colon != text.npos && colon > 0 && text[colon - 1] != ':' ? colon : text.npos;
}

Variable find_by_symbol(const Process& process, const std::string& text) {
    const std::size_t colon = type_separator(text), plus = text.rfind('+', colon);
    if (colon == text.npos) fail("{0} needs a type, as in {0}:int", text);
    Variable variable{.name = text.substr(0, colon), .element = ValueType::named(text.substr(colon + 1))};
    if (plus != text.npos) variable.address = static_cast<Address>(parse_integer(variable.name.substr(plus + 1)));
    const std::string symbol(trimmed(variable.name.substr(0, plus)));
    variable.address += symbol.starts_with("0x") ? static_cast<Address>(parse_integer(symbol))
                                                 : find_declaration(process, symbol, true).address;
    variable.size = variable.element.size;
    return variable;
}

Variable find_by_name(const Process& process, std::string text) {
    if (const std::size_t slash = text.find('/', 1);
        text.starts_with('/') && slash != text.npos) // Fortran's /block/name
        text = fmt::format("{}::{}", trimmed(text.substr(1, slash - 1)), trimmed(text.substr(slash + 1)));
    const std::size_t scope = text.rfind("::");
    const std::size_t root_end = std::min(text.find_first_of(".%[(-", scope == text.npos ? 0 : scope), text.size());
    const Declaration root = find_declaration(process, std::string(trimmed(text.substr(0, root_end))), false);
    if (!root.type && root_end == text.size())
        return {.name = root.name, .address = root.address, .size = root.size, .element = integer_of_size(root.size)};
    Walk walk(process, root);
    walk.follow(std::string_view(text).substr(root_end));
    return walk.variable();
}

} // namespace

Variable Variable::find(const Process& process, const std::string& text) {
    const std::string typed(trimmed(text));
    const bool by_symbol = type_separator(typed) != typed.npos || typed.find('+') != typed.npos;
    Variable variable = by_symbol ? find_by_symbol(process, typed) : find_by_name(process, typed);
    if (variable.size == 0) fail("the size of {0} is not known; write {0}+offset:type", variable.name);
    if (variable.size > largest)
        fail("{} has {} bytes, and at most {} can be watched; name an element", variable.name, variable.size, largest);
    std::vector<std::uint8_t> bytes(variable.size);
    if (process.read(variable.address, bytes) != bytes.size())
        fail("there is no memory at {}, {:#x}", variable.name, variable.address);
    return variable;
}

std::string Variable::name_of_element(std::size_t offset) const {
    if (size == element.size && !first_index) return name;
    if (!first_index) return fmt::format("{}+{}", name, offset);
    const std::int64_t index = *first_index + static_cast<std::int64_t>(offset / element.size);
    return fortran ? fmt::format("{}({})", name, index) : fmt::format("{}[{}]", name, index);
}

} // namespace pleat
