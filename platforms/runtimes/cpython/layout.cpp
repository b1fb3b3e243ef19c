#include "platforms/runtimes/cpython/layout.hpp"

#include <array>
#include <cstring>

namespace pleat::cpython {
namespace {

constexpr Layout layout_3_8{
    .version = 8,
    .first_interpreter = 32,
    .interpreter{.next = 0, .first_thread = 8, .sys_dict = 72},
    .thread{.next = 8, .interpreter = 16, .posix_thread = 176, .current = 24},
    .frame{.previous = 24, .code = 32, .instruction = 104},
    .code{.file = 104, .name = 112, .first_line = 40, .line_table = 120},
    .object{.type = 8, .size = 16, .type_name = 24, .list_items = 24, .dict_keys = 32, .bytes = 32},
    .string{.length = 16, .state = 32, .ascii_text = 48}};

constexpr Layout layout_3_11{.version = 11,
                             .first_interpreter = 40,
                             .interpreter{.next = 0, .first_thread = 16, .sys_dict = 904},
                             .thread{.next = 8, .interpreter = 16, .posix_thread = 152, .current = 56},
                             .cframe{.current = 8, .previous = 16},
                             .frame{.previous = 48, .code = 32, .instruction = 56, .entry_mark = 68},
                             .code{.file = 112, .name = 128, .first_line = 72, .line_table = 136, .bytecode = 184},
                             .object = layout_3_8.object,
                             .string = layout_3_8.string};

constexpr Layout layout_3_12{.version = 12,
                             .first_interpreter = 40,
                             .interpreter{.next = 0, .first_thread = 72, .sys_dict = 352},
                             .thread{.next = 8, .interpreter = 16, .posix_thread = 136, .current = 56},
                             .cframe{.current = 0, .previous = 8},
                             .frame{.previous = 8, .code = 0, .instruction = 56, .entry_mark = 70},
                             .code{.file = 112, .name = 128, .first_line = 68, .line_table = 136, .bytecode = 192},
                             .object = layout_3_8.object,
                             .string{.length = 16, .state = 32, .ascii_text = 40}};

// In these two, each member is the place in _Py_DebugOffsets that has its offset; 0 if there is none.
constexpr Layout places_3_13{
    .first_interpreter = 40,
    .interpreter{.next = 64, .first_thread = 72, .sys_dict = 96},
    .thread{.next = 168, .interpreter = 176, .posix_thread = 192, .current = 184},
    .frame{.previous = 232, .code = 240, .instruction = 248, .entry_mark = 264},
    .code{.file = 280, .name = 296, .first_line = 312, .line_table = 304, .bytecode = 344},
    .object{.type = 360, .size = 440, .type_name = 376, .list_items = 432, .dict_keys = 456, .bytes = 528},
    .string{.length = 552, .state = 544, .ascii_text = 560}};

constexpr Layout places_3_14{
    .first_interpreter = 40,
    .interpreter{.next = 64, .first_thread = 72, .sys_dict = 104},
    .thread{.next = 192, .interpreter = 200, .posix_thread = 216, .current = 208},
    .frame{.previous = 256, .code = 264, .instruction = 272, .entry_mark = 288, .bytecode_copy = 304},
    .code{.file = 320, .name = 336, .first_line = 352, .line_table = 344, .bytecode = 384, .bytecode_copies = 392},
    .object{.type = 408, .size = 488, .type_name = 424, .list_items = 480, .dict_keys = 536, .bytes = 608},
    .string{.length = 632, .state = 624, .ascii_text = 640}};

using DebugOffsets = std::array<std::uint64_t, 96>;
constexpr std::string_view cookie = "xdebugpy";
constexpr std::size_t version_word = 1, free_threaded_word = 2;
constexpr Address largest_offset = 1 << 20;

std::optional<Layout> look_up(Layout layout, const DebugOffsets& offsets) {
    auto& [version, free_threaded, first_interpreter, interpreter, thread, cframe, frame, code, object, string] =
        layout;
    for (Address* const member : {&first_interpreter,    &interpreter.next,  &interpreter.first_thread,
                                  &interpreter.sys_dict, &thread.next,       &thread.interpreter,
                                  &thread.posix_thread,  &thread.current,    &frame.previous,
                                  &frame.code,           &frame.instruction, &frame.entry_mark,
                                  &frame.bytecode_copy,  &code.file,         &code.name,
                                  &code.first_line,      &code.line_table,   &code.bytecode,
                                  &code.bytecode_copies, &object.type,       &object.size,
                                  &object.type_name,     &object.list_items, &object.dict_keys,
                                  &object.bytes,         &string.length,     &string.state,
                                  &string.ascii_text}) {
        if (*member != 0) *member = offsets.at(*member / sizeof(Address));
        if (*member > largest_offset) return std::nullopt;
    }
    version = minor_version(offsets[version_word]);
    free_threaded = offsets[free_threaded_word] != 0;
    return layout;
}

} // namespace

std::optional<Layout> fixed_layout(int version) {
    if (version == 11) return layout_3_11;
    if (version == 12) return layout_3_12;
    if (version < oldest_version || version > 12) return std::nullopt;
    Layout layout = layout_3_8;
    layout.version = version;
    if (version >= 9) layout.interpreter.sys_dict = 872;
    if (version == 10) layout.frame.instruction = 96;
    return layout;
}

std::optional<Description> describe(const MemoryReader& memory, Address runtime) {
    DebugOffsets offsets{};
    if (memory(runtime, {reinterpret_cast<std::uint8_t*>(offsets.data()), sizeof offsets}) != sizeof offsets ||
        std::memcmp(offsets.data(), cookie.data(), cookie.size()) != 0)
        return std::nullopt;
    const int version = minor_version(offsets[version_word]);
    if (version != 13 && version != 14) return Description{version};
    return Description{version, look_up(version == 13 ? places_3_13 : places_3_14, offsets)};
}

} // namespace pleat::cpython
