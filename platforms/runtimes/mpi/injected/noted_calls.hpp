#pragma once

#include "platforms/runtimes/mpi/injected/message_size.hpp"
#include "processor/called_code.hpp"

#include <bit>

namespace pleat::mpi {

/// A thread's MPI calls in progress, with the arguments that their ends will need. They are kept in a cell of its
/// slot. There is more than one if a callback sends, or if a call was left by `longjmp` or an exception.
class NotedCalls {
public:
    struct Call {
        Signature signature;
        std::uint64_t arguments[most_arguments];
    };

    /// How many handles there is room for beside the calls.
    static constexpr int most_handles = 384;

    NotedCalls(std::uint32_t cell, arch::ProbeFrame frame)
        : cell_(cell), frame_(frame), open_(arch::read_slot<std::uint32_t>(cell + CALLS_DEPTH) & all_places) {}

    /// Also forgets the calls whose frames have gone.
    bool is_within_another() {
        for (std::uint32_t rest = open_; rest != 0; rest &= rest - 1)
            if (const int place = std::countr_zero(rest); word(place, frame_word) <= frame_.address()) close(place);
        return open_ != 0;
    }

    /// It replaces the call that had this frame, and has perhaps jumped here.
    void note(Signature signature) {
        int place = own_place();
        if (place == places) place = std::countr_one(open_);
        if (place == places) {
            arch::write_slot<std::uint32_t>(cell_ + CALLS_LOST, 1);
            place = 0;
        }
        std::uint64_t check = start_check(std::bit_cast<std::uint16_t>(signature));
        for (int i = 0; i < signature.arguments; ++i) {
            set_word(place, first_argument + i, frame_.argument(i));
            check = mixed(check, frame_.argument(i));
        }
        set_word(place, signature_word, std::bit_cast<std::uint16_t>(signature));
        set_word(place, check_word, check);
        set_word(place, frame_word, frame_.address());
        set_open(open_ | 1U << place);
    }

    /// The call that ends here, if there is one. After the daemon's death threads come to share slots, so the
    /// arguments, which may be pointers, are trusted only if their checksum is right.
    bool take(Call& call) {
        const int place = own_place();
        if (place == places) return false;
        const auto signature = static_cast<std::uint16_t>(word(place, signature_word));
        call.signature = std::bit_cast<Signature>(signature);
        std::uint64_t check = start_check(signature);
        for (int i = 0; i < call.signature.arguments && i < most_arguments; ++i) {
            call.arguments[i] = word(place, first_argument + i);
            check = mixed(check, call.arguments[i]);
        }
        close(place);
        return check == word(place, check_word);
    }

    /// The frame goes to code without probes.
    void lose() {
        const int place = own_place();
        if (place == places) return;
        arch::write_slot<std::uint32_t>(cell_ + CALLS_LOST, 1);
        close(place);
    }

    Handle handle(int index) const { return word(places, index); }
    void set_handle(int index, Handle value) const { set_word(places, index, value); }

    static std::uint64_t mixed(std::uint64_t check, std::uint64_t value) {
        return std::rotl(check ^ value, 23) * 0x9e37'79b9'7f4a'7c15;
    }

private:
    enum : int { frame_word, signature_word, check_word, first_argument, words = first_argument + most_arguments };
    static constexpr int places = 8;
    static constexpr std::uint32_t all_places = (1U << places) - 1;
    static_assert(CALLS_FIRST + (places * words + most_handles) * sizeof(std::uint64_t) <= CALLS_SIZE);

    std::uint32_t offset(int place, int index) const {
        return cell_ + CALLS_FIRST + static_cast<std::uint32_t>(place * words + index) * 8;
    }
    std::uint64_t word(int place, int index) const { return arch::read_slot<std::uint64_t>(offset(place, index)); }
    void set_word(int place, int index, std::uint64_t value) const { arch::write_slot(offset(place, index), value); }

    std::uint64_t start_check(std::uint16_t signature) const {
        return mixed(mixed(frame_.address(), signature), frame_.return_address());
    }

    int own_place() const {
        for (std::uint32_t rest = open_; rest != 0; rest &= rest - 1)
            if (const int place = std::countr_zero(rest); word(place, frame_word) == frame_.address()) return place;
        return places;
    }

    void close(int place) { set_open(open_ & ~(1U << place)); }

    void set_open(std::uint32_t open) {
        open_ = open;
        arch::write_slot(cell_ + CALLS_DEPTH, open);
    }

    std::uint32_t cell_;
    arch::ProbeFrame frame_;
    std::uint32_t open_; ///< a bit for each place that holds a call
};

} // namespace pleat::mpi
