#include "platforms/runtimes/hotspot/methods.hpp"

namespace pleat::hotspot {
namespace {

constexpr std::uint64_t has_line_table = 1;
constexpr std::size_t longest_line_table = 64 * 1024;
/// Most symbols come with their first read.
constexpr std::size_t usual_symbol = 128, longest_symbol = 4096;
/// The class file format has 16 bits for an index or a method's length.
constexpr std::uint64_t largest_index = UINT16_MAX;

/// The JVM makes all these waits of a condition variable.
Purpose purpose_in_jdk(std::string_view holder, std::string_view name) {
    if (!holder.starts_with("java.")) return Purpose::other;
    if (name == "sleep") return Purpose::parking;
    if (name == "join" || name.starts_with("lock")) return Purpose::synchronising;
    return purpose_of(holder.substr(holder.rfind('.') + 1));
}

WaitReason wait_in_jdk(std::string_view holder, std::string_view name) {
    if (holder.starts_with("java.util.concurrent.locks.") && name.starts_with("lock")) return WaitReason::lock;
    const bool is_condition =
        (holder == "java.lang.Object" && name == "wait") || (holder == "jdk.internal.misc.Unsafe" && name == "park");
    return is_condition ? WaitReason::condition : WaitReason::other;
}

} // namespace

void Methods::forget() {
    classes_.clear();
    methods_.clear();
}

const Method* Methods::at(Address address) {
    if (const auto known = methods_.find(address); known != methods_.end()) return &known->second;
    std::optional<Method> method = address != 0 && address % sizeof(Address) == 0 ? read(address) : std::nullopt;
    return method ? &methods_.emplace(address, std::move(*method)).first->second : nullptr;
}

std::optional<Method> Methods::read(Address address) {
    const auto& fields = layout_.const_method;
    const Address start = read_field(memory_, layout_.method_const_method, address);
    const Record header(memory_, start, fields.size);
    const Address pool = header[fields.constants];
    const std::string name = symbol_in(pool, header[fields.name_index]);
    if (name.empty() || header[fields.code_size] > largest_index) return std::nullopt;
    Class& holder = classes_[pool];
    if (holder.name.empty()) holder = read_class(pool);
    if (holder.name.empty()) return std::nullopt;

    const bool is_runtimes = is_runtime_class(holder.name);
    const CodeKind kind{CodeKind::Form::java, is_runtimes ? CodeKind::Owner::runtime : CodeKind::Owner::user,
                        wait_in_jdk(holder.name, name)};
    const Call call{host_.number({{holder.name, name}, holder.file, kind}), 0, is_runtimes,
                    purpose_in_jdk(holder.name, name)};
    Method method{call, start + fields.size, header[fields.code_size]};
    if (header[fields.flags] & has_line_table) {
        const Address table = method.bytecodes + method.code_size, end = start + header[fields.words] * sizeof(Address);
        const Record bytes(memory_, table, std::min(end - table, longest_line_table));
        method.lines = LineTable({bytes.bytes(), layout_.numbers_exclude_zero()});
    }
    return method;
}

Methods::Class Methods::read_class(Address constant_pool) const {
    const Record pool(memory_, constant_pool, layout_.constant_pool.size);
    const Address klass = pool[layout_.constant_pool.pool_holder];
    const std::string name = symbol_at(read_field(memory_, layout_.klass.name, klass));
    const Field in_klass = layout_.klass.source_file_name_index;
    const std::string file = symbol_in(constant_pool, in_klass ? read_field(memory_, in_klass, klass)
                                                               : pool[layout_.constant_pool.source_file_name_index]);
    // A class file names no folder, but sources lie in those of their packages.
    return {class_name(name), file.empty() ? file : name.substr(0, name.rfind('/') + 1) + file};
}

std::string Methods::symbol_at(Address address) const {
    const Address body = layout_.symbol.body.offset;
    if (body > usual_symbol) return {};
    Record symbol(memory_, address, usual_symbol);
    const std::size_t length = symbol[layout_.symbol.length];
    if (length > longest_symbol) return {};
    if (body + length > usual_symbol) symbol = Record(memory_, address, body + length);
    if (body + length > symbol.bytes().size()) return {};
    return decode_name(symbol.bytes().subspan(body, length)).value_or("");
}

std::string Methods::symbol_in(Address constant_pool, std::uint64_t index) const {
    if (index == 0 || index > largest_index) return {};
    // Some versions keep a flag in an entry's lowest bit.
    const Address entry = read_pointer(memory_, constant_pool + layout_.constant_pool.size + index * sizeof(Address));
    return symbol_at(entry & ~Address{1});
}

} // namespace pleat::hotspot
