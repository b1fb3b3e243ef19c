#include "platforms/linux/probes/mpi_probes.hpp"

#include "common/error.hpp"
#include "platforms/arch/evaluation.hpp"
#include "platforms/arch/probe_code.hpp"
#include "platforms/linux/probes/code_memory.hpp"

#include <bit>
#include <sys/mman.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

using mpi::Order;

arch::Code call_out(Address injected, Order order) {
    return arch::call_out(injected, std::bit_cast<std::uint64_t>(order));
}

Address map_memory(AllStop& all_stop, Address fixed, Address size, Address protection) {
    const Address flags = MAP_PRIVATE | MAP_ANONYMOUS | (fixed != 0 ? MAP_FIXED : 0);
    const long result = all_stop.remote().call(SYS_mmap, {fixed, size, protection, flags, ~Address{0}, 0});
    if (result < 0) fail("it has no room for the code that measures messages");
    return static_cast<Address>(result);
}

/// Makes an arena of the code and the table of requests, which is the process's own to write.
Address inject_code(AllStop& all_stop, const mpi::Library& library) {
    const Address code_size = (sizeof(ArenaHead) + library.injected_code(0).size() + PAGE_SIZE - 1) & PAGE_MASK;
    const Address size = code_size + mpi::request_table_size;
    const Address arena = map_memory(all_stop, 0, size, PROT_READ | PROT_WRITE);
    map_memory(all_stop, arena, code_size, PROT_READ | PROT_EXEC);
    const arch::Code head = arch::little_endian(ArenaHead{ArenaHead::expected_magic, size});
    all_stop.process().write(arena, arch::code_bytes(head + library.injected_code(arena + code_size)));
    return arena + head.size();
}

} // namespace

bool MpiProbes::asks_type_size(const Recipe& recipe) {
    const auto asks = [](const std::string& text) {
        return !text.empty() && parse_built_in_expression(text).mentions("mpi_type_size");
    };
    return asks(recipe.operand) || asks(recipe.condition);
}

bool MpiProbes::update(const AddressSpace& space) {
    bool changed = false;
    std::erase_if(modules_, [&](const auto& entry) {
        const LoadedModule* const present = space.module_at(entry.first);
        if (present && present->begin == entry.first && present->module == entry.second.loaded.module) return false;
        changed |= entry.second.is_part_of_mpi();
        return true;
    });
    for (const LoadedModule& loaded : space.modules()) {
        if (modules_.contains(loaded.begin)) continue;
        Known& known = modules_[loaded.begin];
        known.loaded = loaded;
        known.is_plugin = mpi::is_sending_plugin(*loaded.module);
        if (auto library = mpi::Library::in(loaded, space.executable()))
            known.library = std::make_shared<const mpi::Library>(std::move(*library));
        changed |= known.is_part_of_mpi();
    }
    return changed;
}

bool MpiProbes::lacks_code() const {
    return std::ranges::any_of(modules_, [](const auto& entry) { return entry.second.lacks_code(); });
}

void MpiProbes::inject(AllStop& all_stop) {
    for (auto& [begin, known] : modules_)
        if (known.lacks_code()) known.injected = inject_code(all_stop, *known.library);
}

void MpiProbes::set_counting(bool counting) {
    if (counting && !counting_) epoch_ = epoch_ % UINT8_MAX + 1;
    counting_ = counting;
}

std::vector<const Function*> MpiProbes::sending_functions(Address module) const {
    std::vector<const Function*> functions;
    if (const auto& library = modules_.at(module).library)
        for (const auto& [function, signature] : library->functions) functions.push_back(function);
    return functions;
}

bool MpiProbes::is_asked(Address module) const {
    const auto known = modules_.find(module);
    return known != modules_.end() && known->second.injected != 0;
}

arch::Code MpiProbes::entry(Address module, const Function& function, arch::Cell calls) const {
    const Known& own = modules_.at(module);
    arch::Code code = call_out(own.injected, {Order::Step::note_call, own.library->functions.at(&function), 0, calls});
    // What MPI sends through its public functions, as for MPI_File_open, is not the program's.
    for (const auto& [begin, known] : modules_)
        if (known.is_plugin || (begin == module && !own.library->facts.linked_in))
            code = arch::unless_called_from(begin, known.loaded.end, code);
    return code;
}

arch::Code MpiProbes::exit(Address module, MetricId metric, arch::Cell calls, arch::Cell sum) const {
    const auto step = metric == metric::msgs ? Order::Step::count_messages : Order::Step::count_bytes;
    return call_out(modules_.at(module).injected, {step, {}, epoch_, calls}) + arch::note_unknown(sum + SUM_UNKNOWN) +
           arch::add_value(sum);
}

arch::Code MpiProbes::lose_call(Address module, arch::Cell calls) const {
    return call_out(modules_.at(module).injected, {Order::Step::lose_call, {}, 0, calls});
}

arch::Code MpiProbes::type_size(Address module, arch::Cell unknown) const {
    Address injected = 0;
    for (const auto& [begin, known] : modules_)
        if (known.library && (injected == 0 || begin == module)) injected = known.injected;
    return call_out(injected, {Order::Step::type_size}) + arch::note_unknown(unknown);
}

} // namespace pleat
