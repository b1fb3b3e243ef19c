#pragma once

#include "common/wire/codec.hpp"
#include "wire/visi.h"

#include <vector>

PLEAT_WIRE_MESSAGE(to_visi);
PLEAT_WIRE_MESSAGE(from_visi);

namespace pleat::wire {

/// Sets the slice's words, which borrow `bytes`.
void lend_words(visi_slice& slice, std::span<const std::int64_t> words, std::string& bytes);
void read_words(const visi_slice& slice, std::vector<std::int64_t>& words);

} // namespace pleat::wire
