#pragma once

#include "common/model/source_file.hpp"
#include "common/wire/codec.hpp"
#include "wire/sources.h"

namespace pleat::wire {

/// It borrows its argument.
inline wire_source_question to_wire(const SourceQuestion& question) {
    wire_source_question sent{text(question.file), question.text, question.loops};
    lend(sent.lines, question.lines);
    return sent;
}

inline SourceQuestion from_wire(const wire_source_question& sent) {
    const auto lines = items(sent.lines);
    return {sent.file, sent.text != 0, sent.loops != 0, {lines.begin(), lines.end()}};
}

/// They borrow from `packed`.
inline std::vector<wire_source_part> parts_of(std::string_view packed) {
    std::vector<wire_source_part> parts;
    for (std::size_t at = 0; at < packed.size(); at += WIRE_MAX_TEXT)
        lend(parts.emplace_back().bytes, packed.substr(at, WIRE_MAX_TEXT));
    return parts;
}

/// What would make it larger than any file is dropped, so that it fails to unpack.
inline void append_part(std::string& packed, const wire_source_part& part) {
    if (packed.size() < SourceFile::largest_packed) packed.append(part.bytes.bytes_val, part.bytes.bytes_len);
}

} // namespace pleat::wire
