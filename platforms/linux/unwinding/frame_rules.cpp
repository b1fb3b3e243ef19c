#include "platforms/linux/unwinding/frame_rules.hpp"

#include "platforms/arch/unwinding.hpp"

namespace pleat {
namespace {

using Kind = RuntimeTable::Frame::Kind;

/// So many take about a millisecond.
constexpr int most_instructions = 8000;
/// For a function that has no symbol.
constexpr std::uint32_t longest_function = 8 << 10;
constexpr std::size_t most_starts_tried = 4;
/// The code at an entry point only calls the runtime's start-up.
constexpr std::uint32_t longest_entry_code = 128;

arch::CodeReader code_of(const Module& module) {
    return [&module](LinkAddress address) { return module.bytes_at(address); };
}

bool is_in_entry_code(const Module& module, LinkAddress position) {
    const Function entry{module.entry_point(), longest_entry_code};
    const Function* const own = module.function_at(position);
    if (entry.address == LinkAddress() || position - entry.address >= entry.size) return false;
    return own ? own->address == entry.address
               : arch::rule_from_start(code_of(module), entry, position, longest_entry_code).has_value();
}

std::optional<FrameRule> from_likely_start(const Module& module, LinkAddress position) {
    for (const Segment& segment : module.segments()) {
        if (!segment.executable || position - segment.address >= segment.bytes.size()) continue;
        const std::vector<LinkAddress> starts = arch::likely_starts(segment, position, longest_function);
        for (const LinkAddress start : std::span(starts).first(std::min(starts.size(), most_starts_tried)))
            if (const auto rule = arch::rule_from_start(code_of(module), {start, longest_function}, position,
                                                        most_instructions / most_starts_tried))
                return rule;
    }
    return std::nullopt;
}

} // namespace

FrameRules::Stated FrameRules::stated(const LoadedModule& loaded, Address position, bool interrupted) {
    return stated_.at(loaded, position, [&](LinkAddress linked) {
        const Module& module = *loaded.module;
        if (const auto frame = module.runtime_table() ? module.runtime_table()->frame_at(linked) : std::nullopt) {
            Stated found{arch::fixed_frame_rule(frame->size), {}, frame->kind};
            found.rule->outermost = frame->kind == Kind::outermost;
            return found;
        }
        Stated found{module.frame_rule(linked)};
        // Assembly often opens an entry in the table, and then describes nothing in it.
        if (found.rule && !found.rule->outermost && found.rule->cfa == arch::fixed_frame_rule(0).cfa)
            if (const auto other = from_return(loaded, linked, interrupted);
                other && other->rule.cfa != found.rule->cfa)
                found.correction = other->rule;
        return found;
    });
}

std::optional<FrameRule> FrameRules::derived(const LoadedModule& loaded, Address position, bool interrupted) {
    if (!loaded.module->has_functions_soon()) {
        const auto found = from_return(loaded, position - loaded.bias, interrupted);
        return found ? std::optional(found->rule) : std::nullopt;
    }
    return derived_.at(loaded, position, [&](LinkAddress linked) {
        const auto rule = loaded.module->debug_frame_rule(linked);
        return rule ? rule : from_instructions(loaded, linked, interrupted);
    });
}

std::optional<arch::DerivedRule> FrameRules::from_return(const LoadedModule& loaded, LinkAddress position,
                                                         bool interrupted) {
    const auto known = known_.at(loaded, loaded.begin, [](auto) { return std::make_shared<arch::KnownRules>(); });
    return arch::rule_from_return(code_of(*loaded.module), position + (interrupted ? 0 : 1), !interrupted,
                                  most_instructions, *known);
}

std::optional<FrameRule> FrameRules::from_instructions(const LoadedModule& loaded, LinkAddress position,
                                                       bool interrupted) {
    const Module& module = *loaded.module;
    if (const auto rule = interrupted ? arch::signal_return_rule(module.bytes_at(position)) : std::nullopt) return rule;
    if (is_in_entry_code(module, position)) return FrameRule{.outermost = true};
    const auto ahead = from_return(loaded, position, interrupted);
    if (ahead && ahead->certain) return ahead->rule;

    const Function* const function = module.function_at(position);
    std::optional<FrameRule> rule;
    if (function && function->role != Function::Role::cold)
        rule = arch::rule_from_start(code_of(module), *function, position, most_instructions);
    // Code that goes on to return has a caller, whatever it does with the frame pointer.
    if (ahead && (!rule || rule->outermost)) return ahead->rule;
    if (!rule && !function) rule = from_likely_start(module, position);
    return rule && rule->outermost && interrupted ? std::nullopt : rule;
}

arch::FrameShape FrameRules::shape(const LoadedModule& loaded, const Function& function) {
    return shapes_.at(loaded, loaded.bias + function.address,
                      [&](LinkAddress) { return arch::frame_shape(*loaded.module, function); });
}

FrameRules::ReturnSite FrameRules::return_site(const LoadedModule& loaded, Address address) {
    using enum ReturnSite::Kind;
    return return_sites_.at(loaded, address, [&](LinkAddress linked) -> ReturnSite {
        const Module& module = *loaded.module;
        if (arch::signal_return_rule(module.bytes_at(linked))) return {signal_handler};
        if (const auto callee = arch::call_before(code_of(module), linked))
            return {*callee == LinkAddress() ? indirect_call : direct_call, *callee};
        // A runtime may write a first frame onto a new stack by hand.
        const auto rule = stated(loaded, address - 1, false).rule;
        return {!rule ? none : rule->signal_frame ? signal_handler : rule->outermost ? indirect_call : none};
    });
}

} // namespace pleat
