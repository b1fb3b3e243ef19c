#include "platforms/linux/probes/slot.hpp"

#include "common/error.hpp"

#include <algorithm>
#include <unistd.h>

namespace pleat {
namespace {

/// The bits of an entry in the pagemap for a page in memory, and for one in swap.
constexpr std::uint64_t page_exists = std::uint64_t{3} << 62;

std::uint64_t mark_of(Address slot) { return slot ^ 0x746f'6c73'2d74'6c70; } // "plt-slot"

} // namespace

void SlotCopy::add(arch::Cell begin, arch::Cell end) {
    if (stretches_.empty() || stretches_.back().end != begin) stretches_.push_back({begin, end, bytes_.size()});
    stretches_.back().end = end;
    bytes_.resize(bytes_.size() + (end - begin));
}

std::optional<std::size_t> SlotCopy::find(arch::Cell offset, std::size_t size) const {
    const auto holds = [&](const Stretch& one) { return offset >= one.begin && offset + size <= one.end; };
    if (last_found_ >= stretches_.size() || !holds(stretches_[last_found_])) {
        const auto next = std::ranges::upper_bound(stretches_, offset, {}, &Stretch::end);
        if (next == stretches_.end() || !holds(*next)) return std::nullopt;
        last_found_ = static_cast<std::size_t>(next - stretches_.begin());
    }
    return stretches_[last_found_].at + (offset - stretches_[last_found_].begin);
}

void SlotCopy::zero(arch::Cell offset, std::size_t size) {
    for (arch::Cell word = offset; word < offset + size; word += sizeof(std::uint64_t)) set(word, std::uint64_t{0});
}

bool Slot::read_data(const Process& process, Address address, std::span<std::uint8_t> bytes) {
    if (!process.memory) return process.read(address, bytes) == bytes.size();
    return pread(process.memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes);
}

bool Slot::write_data(const Process& process, Address address, std::span<const std::uint8_t> bytes) {
    try {
        process.write(address, bytes);
        return true;
    } catch (const Error&) {
        return false;
    }
}

SlotCopy Slot::blank_copy() const {
    const Address first_page = address_ / PAGE_SIZE, end = address_ + size_;
    std::vector<std::uint64_t> pages((end - 1) / PAGE_SIZE + 1 - first_page, page_exists);
    if (pagemap_ >= 0) // a page whose entry cannot be read is taken to exist
        std::ignore = pread(pagemap_, pages.data(), std::span(pages).size_bytes(),
                            static_cast<off_t>(first_page * sizeof pages[0]));
    SlotCopy copy;
    const auto exists = [](std::uint64_t entry) { return (entry & page_exists) != 0; };
    copy.bytes_.reserve(std::min<std::size_t>(size_, std::ranges::count_if(pages, exists) * PAGE_SIZE));
    for (std::size_t i = 0; i < pages.size(); ++i) {
        const Address page = (first_page + i) * PAGE_SIZE;
        if (exists(pages[i]) || page < address_ + SLOT_CELLS)
            copy.add(static_cast<arch::Cell>(std::max(page, address_) - address_),
                     static_cast<arch::Cell>(std::min(page + PAGE_SIZE, end) - address_));
    }
    return copy;
}

std::optional<SlotCopy> Slot::copy() const {
    SlotCopy copy = blank_copy();
    for (const auto [begin, end, at] : copy.stretches_)
        if (!read_data(process_, address_ + begin, {&copy.bytes_[at], end - begin})) return std::nullopt;
    if (copy.get(SLOT_MARK) != mark_of(address_)) return std::nullopt;
    return copy;
}

bool Slot::store(const SlotCopy& copy) const {
    return std::ranges::all_of(copy.stretches_, [&](const SlotCopy::Stretch& stretch) {
        return write(stretch.begin, {&copy.bytes_[stretch.at], stretch.end - stretch.begin});
    });
}

bool Slot::start(SlotCopy contents, Address control_page, bool vforked) const {
    if (contents.stretches_.empty())
        contents = blank_copy();
    else if (!store(blank_copy()))
        return false;
    contents.set(SLOT_CONTROL, control_page);
    contents.set(SLOT_MARK, mark_of(address_));
    contents.set(SLOT_VFORKED, vforked);
    contents.set(SLOT_SIGNAL_PC, Address{0});
    return store(contents);
}

} // namespace pleat
