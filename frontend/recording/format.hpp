#pragma once

#include "common/model/histogram.hpp"
#include "frontend/store/kept_samples.hpp"

#include <functional>
#include <string>
#include <string_view>

// The format of recordings, as described in docs/recordings.md. Later releases may add tables and columns; any other
// change needs a new number.
namespace pleat::recording {

constexpr int application_id = 0x706c6561;
constexpr int format = 2;
extern const char* const schema;

/// Builds the data of a row of `slices`.
class SliceEncoder {
public:
    /// Histograms are numbered from 1.
    void add(std::uint64_t histogram, const Slice& slice);
    std::size_t size() const { return data_.size(); }
    /// Leaves the encoder empty.
    std::string take();

private:
    std::string data_;
    // What the slices of the open group have in common.
    int first_ = 0;
    std::size_t buckets_ = 0;
    bool has_distributions_ = false;
    std::vector<Span> measured_;
};

/// Fails if the data is cut short.
void decode_slices(std::string_view data, int data_format,
                   const std::function<void(std::uint64_t histogram, const Slice&)>& visit);
/// A row's histograms are roughly in order, so those a little further on can be fetched from memory meanwhile.
[[gnu::always_inline]] inline void prefetch_after(const std::vector<Histogram>& histograms, std::size_t index) {
    constexpr std::size_t lead = 8;
    if (index + lead < histograms.size()) histograms[index + lead].prefetch();
}

/// The data of a row of `samples`: one block of a pool.
std::string encode_samples(const KeptSamples::Pool& pool, std::size_t block);
/// Owners, calls and lists of nodes have the recording's numbers. Fails if the data is cut short or impossible.
void decode_samples(std::string_view data, int data_format, const std::function<void(KeptSamples::Sample)>& visit);

/// For the data of a row of `sources`. The second fails unless the data is whole and gives that size.
std::string deflated(std::string_view bytes);
std::string inflated(std::string_view data, std::size_t size);

std::uint32_t checksum(std::string_view data);

} // namespace pleat::recording
