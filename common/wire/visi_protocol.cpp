#include "common/wire/visi_protocol.hpp"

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

void lend_words(visi_slice& slice, std::span<const std::int64_t> words, std::string& bytes) {
    slice.narrow = std::all_of(words.begin(), words.end(),
                               [](std::int64_t word) { return word == static_cast<std::int32_t>(word); });
    slice.narrow ? pack<std::int32_t>(words, bytes) : pack<std::int64_t>(words, bytes);
    lend(slice.words, bytes);
}

void read_words(const visi_slice& slice, std::vector<std::int64_t>& words) {
    slice.narrow ? unpack<std::int32_t>(items(slice.words), words) : unpack<std::int64_t>(items(slice.words), words);
}

} // namespace pleat::wire
