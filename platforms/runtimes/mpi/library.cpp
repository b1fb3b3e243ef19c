#include "platforms/runtimes/mpi/library.hpp"

#include "platforms/elf/elf_file.hpp"
#include "platforms/runtimes/mpi/sends.hpp"

#include <algorithm>

extern "C" const char pleat_mpi_code[], pleat_mpi_code_end[];

namespace pleat::mpi {
namespace {

bool is_mpi_name(std::string_view name) {
    if (name.starts_with('P')) name.remove_prefix(1);
    return name.starts_with("MPI_") || name.starts_with("MPIX_");
}

/// The MPI functions that the module defines, as linked.
std::map<std::string_view, LinkAddress> mpi_functions(const Module& module) {
    std::map<std::string_view, LinkAddress> found;
    for (const SymbolTable& table : module.symbol_tables()) {
        if (!table.mentions("PMPI_")) continue;
        for (const Elf64_Sym& symbol : table.symbols)
            if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
                is_mpi_name(table.name(symbol)))
                found.emplace(table.name(symbol), symbol.st_value);
    }
    return found;
}

Queries queries_among(const std::map<std::string_view, LinkAddress>& functions, Bias bias) {
    const auto address = [&](const std::string& name) {
        const auto found = functions.find("PMPI_" + name);
        return found == functions.end() ? 0 : bias + found->second;
    };
    return {.type_size = address("Type_size"),
            .type_size_x = address("Type_size_x"),
            .comm_rank = address("Comm_rank"),
            .comm_size = address("Comm_size"),
            .comm_remote_size = address("Comm_remote_size"),
            .comm_test_inter = address("Comm_test_inter"),
            .topo_test = address("Topo_test"),
            .cartdim_get = address("Cartdim_get"),
            .cart_shift = address("Cart_shift"),
            .graph_neighbors_count = address("Graph_neighbors_count"),
            .dist_graph_neighbors_count = address("Dist_graph_neighbors_count"),
            .initialized = address("Initialized"),
            .finalized = address("Finalized")};
}

/// The values are those of each ABI's mpi.h, which programs have compiled in.
void identify_abi(LibraryFacts& facts, const LoadedModule& loaded, const LoadedModule* program) {
    const auto variable = [&](std::string_view name) -> Address {
        for (const LoadedModule* const holder : {program, &loaded})
            if (const auto address = holder ? holder->symbol(name) : std::nullopt) return *address;
        return 0;
    };
    if (loaded.module->name().starts_with("libmpi_abi")) {
        facts.abi = Abi::standard;
        facts.constants = {.in_place = 1, .no_op = 0x3d, .root = -4, .cart = 211, .graph = 212};
    } else if (loaded.module->symbol("ompi_mpi_comm_world")) {
        facts.abi = Abi::open_mpi;
        facts.constants = {.in_place = 1, .no_op = variable("ompi_mpi_op_no_op"), .root = -4, .cart = 1, .graph = 2};
        facts.null_datatype = variable("ompi_mpi_datatype_null");
        facts.datatype_class = variable("ompi_datatype_t_class");
    } else if (loaded.module->symbol("MPIR_Dup_fn") || loaded.module->symbol("MPIR_Err_create_code")) {
        facts.abi = Abi::mpich;
        facts.constants = {.in_place = UINT64_MAX, .no_op = 0x5800000e, .root = -3, .cart = 2, .graph = 1};
    }
}

/// Whether the module also holds callers of MPI: the program, or the Fortran bindings.
bool is_linked_in(const LoadedModule& loaded) {
    return loaded.executable || !loaded.module->name().starts_with("libmpi") || loaded.module->symbol("pmpi_send_");
}

} // namespace

std::optional<Library> Library::in(const LoadedModule& loaded, const LoadedModule* program) {
    const std::map<std::string_view, LinkAddress> defined = mpi_functions(*loaded.module);
    if (defined.empty()) return std::nullopt;
    Library library;
    const bool linked_in = is_linked_in(loaded);
    for (const auto& [name, address] : defined) {
        const auto signature = signature_of(name);
        // Beside the program, an MPI_ function may be a tool's wrapper. In a library it is as a rule an alias.
        if (!signature || (linked_in ? !name.starts_with('P') : signature->form == Form::file)) continue;
        if (const Function* const function = loaded.module->function_at(address))
            library.functions.emplace(function, *signature);
    }
    if (library.functions.empty()) return std::nullopt;
    library.facts = {.linked_in = linked_in, .queries = queries_among(defined, loaded.bias)};
    identify_abi(library.facts, loaded, program);
    return library;
}

std::string Library::injected_code(Address request_table) const {
    LibraryFacts placed = facts;
    placed.request_table = request_table;
    return std::string(pleat_mpi_code, pleat_mpi_code_end)
        .append(reinterpret_cast<const char*>(&placed), sizeof placed);
}

bool is_sending_plugin(const Module& module) {
    if (!module.name().starts_with("mca_") && !module.name().starts_with("libmca_")) return false;
    const SymbolTable table = module.elf().dynamic_symbols();
    return std::ranges::any_of(table.symbols, [&](const Elf64_Sym& symbol) {
        return is_mpi_name(table.name(symbol)) && signature_of(table.name(symbol));
    });
}

} // namespace pleat::mpi
