#include "common/model/code_kind.hpp"

#include "common/error.hpp"

namespace pleat {
namespace {

constexpr int member_bits = 4;

template <class Member>
std::uint32_t put(Member member, int place) {
    return static_cast<std::uint32_t>(member) << (place * member_bits);
}

/// What is beyond `greatest` becomes 0.
template <class Member>
Member get(std::int64_t packed, int place, Member greatest) {
    const std::int64_t value = (packed >> (place * member_bits)) & ((1 << member_bits) - 1);
    return value <= static_cast<std::int64_t>(greatest) ? static_cast<Member>(value) : Member{};
}

} // namespace

std::uint32_t CodeKind::pack() const {
    return put(form, 0) | put(owner, 1) | put(wait, 2) | put(transfers, 3) | put(is_entry, 4) | put(alias_prefix, 5);
}

CodeKind CodeKind::unpack(std::int64_t packed) {
    const CodeKind kind{
        get(packed, 0, Form::inlined), get(packed, 1, Owner::runtime), get(packed, 2, WaitReason::start_up),
        get(packed, 3, true),          get(packed, 4, true),           get<std::uint8_t>(packed, 5, UINT8_MAX)};
    if (kind.pack() != packed) fail("{} is no kind of code", packed);
    return kind;
}

ProgramRole to_program_role(std::int64_t number) {
    if (number < 0 || number > static_cast<std::int64_t>(ProgramRole::launcher))
        fail("{} is no role of a program", number);
    return static_cast<ProgramRole>(number);
}

} // namespace pleat
