#include "platforms/linux/watching/variable_part.hpp"

#include "common/text/text.hpp"

#include <algorithm>
#include <cstring>
#include <dwarf.h>

namespace pleat {
namespace {

using Kind = ValueType::Kind;

constexpr int deepest_nesting = 50;
constexpr std::size_t most_listed = 12;

/// A constant attribute, or one that is read from the Fortran array descriptor at `descriptor`.
std::optional<std::int64_t> evaluated(const Process& process, Dwarf_Die& die, unsigned name, Address descriptor) {
    if (const auto constant = number_in(die, name)) return constant;
    Dwarf_Attribute attribute;
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_getlocation(dwarf_attr(&die, name, &attribute), &operations, &count) != 0) return std::nullopt;
    std::vector<std::uint64_t> stack;
    for (const Dwarf_Op& operation : std::span(operations, count)) {
        if (operation.atom == DW_OP_push_object_address) {
            stack.push_back(descriptor);
        } else if (operation.atom >= DW_OP_lit0 && operation.atom <= DW_OP_lit31) {
            stack.push_back(operation.atom - DW_OP_lit0);
        } else if (operation.atom == DW_OP_const1u || operation.atom == DW_OP_const2u ||
                   operation.atom == DW_OP_constu) {
            stack.push_back(operation.number);
        } else if (operation.atom == DW_OP_plus_uconst && !stack.empty()) {
            stack.back() += operation.number;
        } else if (operation.atom == DW_OP_deref && !stack.empty()) {
            stack.back() = process.read_word(stack.back()).value_or(0);
        } else if (operation.atom == DW_OP_mul && stack.size() >= 2) {
            stack[stack.size() - 2] *= stack.back();
            stack.pop_back();
        } else {
            return std::nullopt;
        }
    }
    return stack.empty() ? std::nullopt : std::optional(static_cast<std::int64_t>(stack.back()));
}

class Walk {
public:
    Walk(const Process& process, const Declaration& root)
        : process_(process), name_(root.name), address_(root.address), per_thread_(root.per_thread),
          fortran_(root.fortran) {
        enter(root.type);
    }

    void follow(std::string_view path) {
        for (path = trimmed(path); !path.empty(); path = trimmed(path)) {
            const bool arrow = path.starts_with("->");
            if (arrow || path[0] == '.' || path[0] == '%') {
                const std::size_t start = arrow ? 2 : 1,
                                  end = std::min(path.find_first_of(".%[(-", start), path.size());
                member(std::string(trimmed(path.substr(start, end - start))), path.substr(0, end));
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
        if (fortran_ && dimensions_.empty() && is_pointer()) dereference(); // Fortran's pointers are not seen
        for (std::size_t i = 0; i < dimensions_.size(); ++i)
            if (stride_of(i) != size_below(i + 1)) fail("{} has gaps between its elements; name one", name_);
        Variable variable{.name = name_,
                          .address = address_,
                          .size = size_below(0),
                          .element = element_type(),
                          .per_thread = per_thread_,
                          .fortran = fortran_};
        if (dimensions_.size() == 1 && variable.element.size == element_size())
            variable.first_index = dimensions_.front().first;
        if (dimensions_.size() == 1 && !dimensions_.front().count)
            fail("the size of {} is not known; name an element", name_);
        if (bits_ != 0) {
            variable.address += first_bit_ / 8;
            variable.element.first_bit = first_bit_ % 8;
            variable.element.bits = bits_;
            variable.element.size = (first_bit_ % 8 + bits_ + 7) / 8;
            variable.size = variable.element.size;
            if (variable.size > sizeof(Address)) fail("{} is spread over more than 8 bytes", name_);
        }
        return variable;
    }

private:
    struct Dimension {
        std::int64_t first = 0;
        std::optional<std::int64_t> count;
        std::optional<std::int64_t> stride; ///< in bytes, if a descriptor gives it
    };

    /// Leaves the dimensions with the slowest first, and `type_` as that of an element.
    void enter(std::optional<Dwarf_Die> type) {
        for (int depth = 0; type && dwarf_tag(&*type) == DW_TAG_array_type && depth < deepest_nesting;
             type = type_of(*type), ++depth) {
            const Address descriptor = address_;
            // It starts with the address of the elements.
            if (dwarf_hasattr(&*type, DW_AT_data_location)) follow_pointer(true);
            for (Dwarf_Die& range : children_of(*type)) {
                const auto value = [&](unsigned name) { return evaluated(process_, range, name, descriptor); };
                Dimension dimension{value(DW_AT_lower_bound).value_or(fortran_), value(DW_AT_count),
                                    value(DW_AT_byte_stride)};
                if (const auto last = value(DW_AT_upper_bound)) dimension.count = *last - dimension.first + 1;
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

    std::size_t stride_of(std::size_t dimension) {
        const auto stride = dimensions_[dimension].stride;
        return stride ? static_cast<std::size_t>(*stride) : size_below(dimension + 1);
    }

    bool is_pointer() { return dwarf_tag(&type_) == DW_TAG_pointer_type || dwarf_tag(&type_) == DW_TAG_reference_type; }

    void follow_pointer(bool in_descriptor) {
        if (per_thread_) fail("{} is thread-local, so what it points to differs from thread to thread", name_);
        const Address pointer = address_;
        const auto target = process_.read_word(pointer);
        if (!target) fail("there is no memory at {}, {:#x}", name_, pointer);
        if (*target == 0) throw NullPointer(name_, pointer, in_descriptor);
        address_ = *target;
    }

    void dereference() {
        follow_pointer(false);
        enter(type_of(type_));
    }

    void subscripts(std::string_view list) {
        std::vector<std::int64_t> indices;
        for (std::size_t start = 0, end = 0; end != list.npos; start = end + 1) {
            end = list.find(',', start);
            indices.push_back(parse_integer(list.substr(start, end - start)));
        }
        if (fortran_) std::ranges::reverse(indices);
        if (fortran_ && indices.size() != dimensions_.size()) fail("{} has {} dimensions", name_, dimensions_.size());
        for (const std::int64_t index : indices) {
            if (dimensions_.empty() && is_pointer()) {
                dereference();
                dimensions_.insert(dimensions_.begin(), Dimension{});
            }
            if (dimensions_.empty()) fail("{} is no array", name_);
            const auto [first, count, stride] = dimensions_.front();
            if (count.value_or(0) > 0 && (index < first || index >= first + *count))
                fail("{} is outside the bounds of {}, {} to {}", index, name_, first, first + *count - 1);
            address_ += (static_cast<Address>(index) - static_cast<Address>(first)) * stride_of(0);
            dimensions_.erase(dimensions_.begin());
        }
    }

    void member(const std::string& name, std::string_view as_written) {
        if (dimensions_.empty() && is_pointer()) dereference();
        const std::string holder = std::exchange(name_, name_ + std::string(as_written));
        std::vector<std::string> others;
        if (dimensions_.empty() && find_member(type_, fortran_ ? lower_case(name) : name, 0, others)) return;
        if (others.empty()) fail("{} has no members", holder);
        fail("{} has no member {}. Did you mean {}?", holder, name, some_of(others));
    }

    /// A type's own members hide those of its bases and unnamed members.
    bool find_member(Dwarf_Die holder, const std::string& name, int depth, std::vector<std::string>& others) {
        const Address start = address_;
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
            address_ = start + static_cast<Address>(offset.value_or(0));
            if (own_name && own_name == name) {
                enter(type);
                place_bits(part);
                return true;
            }
            if (own_name) others.emplace_back(own_name);
            if (!own_name && type && depth <= deepest_nesting && find_member(*type, name, depth + 1, others))
                return true;
            address_ = start;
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
        if (real_size != 0 || ValueType::integer(size).size != size) return {};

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
    bool per_thread_;
    bool fortran_;
    Dwarf_Die type_{};
    std::vector<Dimension> dimensions_;
    unsigned first_bit_ = 0;
    unsigned bits_ = 0;
};

} // namespace

Variable part_of(const Process& process, const Declaration& root, std::string_view path) {
    Walk walk(process, root);
    walk.follow(path);
    return walk.variable();
}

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

} // namespace pleat
