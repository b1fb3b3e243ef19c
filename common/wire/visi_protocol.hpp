#pragma once

#include "common/model/histogram.hpp"
#include "common/wire/codec.hpp"
#include "wire/visi.h"

#include <vector>

PLEAT_WIRE_MESSAGE(to_visi);
PLEAT_WIRE_MESSAGE(from_visi);

namespace pleat::wire {

/// A slice in the wire's form, for a visi_slice to borrow.
class EncodedSlice {
public:
    explicit EncodedSlice(const Slice& slice);

    visi_slice lend(unsigned histogram) const;
    std::size_t bytes() const { return words_.size() + measured_.size() * sizeof(wire_span) + distributions_.size(); }

private:
    int first_;
    bool narrow_;
    std::string words_;
    std::vector<wire_span> measured_;
    std::string distributions_;
};

/// Uses the room that `slice` already has.
void decode_slice(const visi_slice& sent, Slice& slice);

} // namespace pleat::wire
