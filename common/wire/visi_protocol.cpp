#include "common/wire/visi_protocol.hpp"

#include "common/leb128.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>

namespace pleat::wire {
namespace {

constexpr auto big = boost::endian::order::big;

template <class Word>
void pack(std::span<const std::int64_t> words, std::string& bytes) {
    bytes.resize(words.size() * sizeof(Word));
    for (auto* out = reinterpret_cast<unsigned char*>(bytes.data()); const std::int64_t word : words) {
        boost::endian::endian_store<Word, sizeof(Word), big>(out, static_cast<Word>(word));
        out += sizeof(Word);
    }
}

template <class Word>
void unpack(std::span<const char> bytes, std::vector<std::int64_t>& words) {
    words.resize(bytes.size() / sizeof(Word));
    for (const auto* in = reinterpret_cast<const unsigned char*>(bytes.data()); std::int64_t & word : words) {
        word = boost::endian::endian_load<Word, sizeof(Word), big>(in);
        in += sizeof(Word);
    }
}

} // namespace

EncodedSlice::EncodedSlice(const Slice& slice)
    : first_(slice.first),
      narrow_(
          std::ranges::all_of(slice.words, [](std::int64_t word) { return word == static_cast<std::int32_t>(word); })) {
    if (narrow_)
        pack<std::int32_t>(slice.words, words_);
    else
        pack<std::int64_t>(slice.words, words_);
    for (const Span span : slice.measured) measured_.push_back({span.begin, span.end});
    for (const std::string& packed : slice.distributions) leb128::append_bytes(distributions_, packed);
}

visi_slice EncodedSlice::lend(unsigned histogram) const {
    visi_slice sent{histogram, first_, narrow_};
    wire::lend(sent.words, words_);
    wire::lend(sent.measured, measured_);
    wire::lend(sent.distributions, distributions_);
    return sent;
}

void decode_slice(const visi_slice& sent, Slice& slice) {
    slice.first = sent.first;
    if (sent.narrow)
        unpack<std::int32_t>(items(sent.words), slice.words);
    else
        unpack<std::int64_t>(items(sent.words), slice.words);
    slice.measured.clear();
    for (const wire_span span : items(sent.measured)) slice.measured.push_back({span.begin, span.end});
    slice.distributions.clear();
    const auto bytes = items(sent.distributions);
    for (std::string_view rest(bytes.data(), bytes.size()); !rest.empty();)
        slice.distributions.emplace_back(leb128::take_bytes(rest));
}

} // namespace pleat::wire
