#include "platforms/linux/watching/declarations.hpp"

#include "common/text/text.hpp"
#include "platforms/arch/registers.hpp"
#include "platforms/elf/elf_file.hpp"
#include "platforms/elf/names.hpp"

#include <algorithm>
#include <dwarf.h>

namespace pleat {
namespace {

constexpr int deepest_scope = 100;

std::string_view last_part(std::string_view name) {
    const std::size_t separator = name.rfind("::");
    return separator == name.npos ? name : name.substr(separator + 2);
}

bool ends_in(const std::string& name, const std::string& wanted) {
    return name == wanted || name.ends_with("::" + wanted);
}

std::string text_of(const char* text) { return text ? text : ""; }

Address from_thread_pointer(const Module& executable, Address offset) {
    for (const Elf64_Phdr& part : executable.elf().program_headers()) {
        if (part.p_type != PT_TLS) continue;
        // In split DWARF, GCC gives the address in the template that each thread's block is copied from.
        const bool is_in_template = offset >= std::max(part.p_vaddr, part.p_memsz);
        return arch::thread_local_start(part) + offset - (is_in_template ? part.p_vaddr : 0);
    }
    return 0;
}

/// Whether the operand is an index into .debug_addr.
bool is_indexed(std::uint8_t operation) {
    return operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index || operation == DW_OP_constx ||
           operation == DW_OP_GNU_const_index;
}

/// Cheaper than decoding the location, which libdw would also keep.
bool has_address(Dwarf_Die& die) {
    Dwarf_Attribute location;
    Dwarf_Block block;
    return dwarf_formblock(dwarf_attr(&die, DW_AT_location, &location), &block) == 0 && block.length > 0 &&
           (block.data[0] == DW_OP_addr || is_indexed(block.data[0]) || block.data[0] == DW_OP_const8u);
}

class UnitSearch {
public:
    UnitSearch(const AddressSpace& space, const LoadedModule& loaded, Dwarf_Die& unit, const std::string& wanted,
               Declarations& found)
        : space_(space), loaded_(loaded), found_(found) {
        const int language = dwarf_srclang(&unit);
        fortran_ = language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
                   language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08;
        file_ = text_of(dwarf_diename(&unit));
        const std::size_t separator = wanted.find("::");
        const bool names_file = separator != wanted.npos && (file_ == wanted.substr(0, separator) ||
                                                             file_.ends_with('/' + wanted.substr(0, separator)));
        wanted_ = names_file ? wanted.substr(separator + 2) : wanted;
        if (fortran_) wanted_ = lower_case(wanted_);
        visit(unit, "", 0);
    }

private:
    void visit(Dwarf_Die& scope, const std::string& prefix, int depth) {
        if (depth > deepest_scope) return;
        for (Dwarf_Die& die : children_of(scope)) {
            const int tag = dwarf_tag(&die);
            if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter ||
                (tag == DW_TAG_member && dwarf_hasattr(&die, DW_AT_declaration))) {
                consider(die, prefix);
            } else if (dwarf_haschildren(&die) > 0) {
                const std::string name = text_of(dwarf_diename(&die));
                const std::string outer = tag == DW_TAG_common_block ? "" : prefix;
                visit(die, name.empty() ? outer : outer + name + "::", depth + 1);
            }
        }
    }

    void consider(Dwarf_Die& die, const std::string& prefix) {
        const std::string name = text_of(dwarf_diename(&die));
        if (name != last_part(wanted_)) {
            if (dwarf_tag(&die) == DW_TAG_variable && has_address(die)) found_.other_names.push_back(prefix + name);
            return;
        }
        Declaration declaration{.name = prefix + name, .file = file_, .fortran = fortran_};
        // A definition stands outside the namespace or class of its declaration.
        Dwarf_Attribute attribute;
        if (Dwarf_Die declared; dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &attribute), &declared))
            if (const auto known = names_.find(dwarf_dieoffset(&declared)); known != names_.end())
                declaration.name = known->second;
        names_[dwarf_dieoffset(&die)] = declaration.name;
        if (!ends_in(declaration.name, wanted_)) return found_.other_names.push_back(declaration.name);

        declaration.type = type_of(die);
        locate(die, declaration);
        if (!declaration.per_thread && dwarf_hasattr_integrate(&die, DW_AT_external) &&
            (!fortran_ || dwarf_hasattr(&die, DW_AT_linkage_name)))
            follow_symbol(die, declaration);
        found_.matching.push_back(declaration);
    }

    void locate(Dwarf_Die& die, Declaration& declaration) const {
        Dwarf_Attribute location;
        Dwarf_Op* operations = nullptr;
        std::size_t count = 0;
        declaration.problem = "is optimised out; declare it volatile, or build with -O0";
        if (!dwarf_attr(&die, DW_AT_location, &location)) return;
        if (dwarf_getlocation(&location, &operations, &count) != 0 || count == 0) count = 0;
        const std::uint8_t first = count > 0 ? operations[0].atom : 0,
                           last = count > 0 ? operations[count - 1].atom : 0;
        Dwarf_Addr linked = count > 0 ? operations[0].number : 0;
        if (Dwarf_Attribute indexed; is_indexed(first) && dwarf_getlocation_attr(&location, operations, &indexed) == 0)
            if (dwarf_formaddr(&indexed, &linked) != 0) dwarf_formudata(&indexed, &linked);
        declaration.per_thread = last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address;
        if (declaration.per_thread && loaded_.executable &&
            (first == DW_OP_const8u || first == DW_OP_const4u || is_indexed(first)))
            declaration.address = from_thread_pointer(*loaded_.module, linked);
        else if (declaration.per_thread)
            declaration.problem = "is thread-local, and only the executable's own such variables can be watched";
        else if (first != DW_OP_addr && !is_indexed(first))
            declaration.problem = "lives on a stack or in a register; only what has a fixed address can be watched";
        else if (linked != 0 && (count == 1 || (count == 2 && last == DW_OP_plus_uconst)))
            declaration.address = loaded_.bias + LinkAddress(linked) + (count == 2 ? operations[1].number : 0);
    }

    /// The executable's copy of a library's variable is the one in use.
    void follow_symbol(Dwarf_Die& die, Declaration& declaration) const {
        Dwarf_Attribute attribute;
        const char* const linker_name = dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_linkage_name, &attribute));
        for (const LoadedModule& other : space_.modules())
            if (other.executable || declaration.address == 0)
                if (const auto linked = other.module->symbol(linker_name ? linker_name : declaration.name))
                    if (&other != &loaded_ || declaration.address == 0) declaration.address = other.bias + *linked;
    }

    const AddressSpace& space_;
    const LoadedModule& loaded_;
    Declarations& found_;
    std::string wanted_;
    std::string file_;
    bool fortran_;
    std::map<Dwarf_Off, std::string> names_;
};

} // namespace

Declarations search_debug_information(const AddressSpace& space, const LoadedModule& loaded,
                                      const std::string& wanted) {
    Declarations found;
    Dwarf_Die unit, split;
    std::uint8_t type = 0;
    for (Dwarf_CU* next = nullptr;
         dwarf_get_units(loaded.module->dwarf(), next, &next, nullptr, &type, &unit, &split) == 0;) {
        // With split DWARF the file has only a skeleton, and libdw finds the rest in a .dwo file.
        Dwarf_Die& top = type == DW_UT_skeleton ? split : unit;
        found.lacks_split_units |= type == DW_UT_skeleton && !split.addr;
        if (top.addr) [[maybe_unused]]
            const UnitSearch search(space, loaded, top, wanted, found);
    }
    return found;
}

Declarations search_symbols(const LoadedModule& loaded, const std::string& wanted) {
    Declarations found;
    for (const SymbolTable& table : loaded.module->symbol_tables()) {
        if (!loaded.executable && !table.mentions(literal_part(wanted)) &&
            !table.mentions(lower_case(literal_part(wanted))))
            continue;
        for (const Elf64_Sym& symbol : table.symbols) {
            const bool per_thread = loaded.executable && ELF64_ST_TYPE(symbol.st_info) == STT_TLS;
            if ((ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT && !per_thread) || symbol.st_shndx == SHN_UNDEF ||
                symbol.st_shndx == SHN_ABS)
                continue;
            const std::string_view linker_name = table.name(symbol);
            const std::string name = source_name(linker_name, Dialect::c);
            const bool fortran =
                linker_name == lower_case(wanted) + '_' || linker_name.find("_MOD_") != linker_name.npos;
            if (linker_name == wanted || ends_in(name, fortran ? lower_case(wanted) : wanted) ||
                name == lower_case(wanted) + '_')
                found.matching.push_back({.name = name,
                                          .address = per_thread ? from_thread_pointer(*loaded.module, symbol.st_value)
                                                                : loaded.bias + LinkAddress(symbol.st_value),
                                          .size = symbol.st_size,
                                          .per_thread = per_thread,
                                          .fortran = fortran});
            else if (!name.starts_with('_'))
                found.other_names.push_back(name);
        }
    }
    return found;
}

std::optional<std::int64_t> number_in(Dwarf_Die& die, unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Word number = 0;
    if (dwarf_formudata(dwarf_attr_integrate(&die, attribute, &found), &number) != 0) return std::nullopt;
    return static_cast<std::int64_t>(number);
}

std::optional<Dwarf_Die> type_of(Dwarf_Die& die) {
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (!dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type) ||
        dwarf_peel_type(&type, &type) != 0)
        return std::nullopt;
    return type;
}

std::vector<Dwarf_Die> children_of(Dwarf_Die& die) {
    std::vector<Dwarf_Die> children;
    Dwarf_Die child;
    for (int status = dwarf_child(&die, &child); status == 0; status = dwarf_siblingof(&child, &child))
        children.push_back(child);
    return children;
}

} // namespace pleat
