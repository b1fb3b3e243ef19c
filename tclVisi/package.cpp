// The Dg command: finding the subcommand, counting its arguments, and turning failures into Tcl errors.
#include "tclVisi/session.hpp"

#include <bit>
#include <cstring>

namespace pleat::dg {
namespace {

/// A row of the table that Tcl searches, with the argument counts that its usage allows.
struct Row {
    Subcommand subcommand{};
    std::uint32_t counts = 1; ///< a bit for each number of arguments that it takes
    bool repeats = false;

    bool takes(std::size_t count) const {
        return (count < 32 && (counts >> count & 1) != 0) ||
               (repeats && count > static_cast<std::size_t>(std::countr_zero(counts)));
    }
};

/// Each `?...?` in the usage is given whole or not at all.
Row make_row(const Subcommand& subcommand) {
    const std::string_view usage = subcommand.usage;
    Row row{subcommand, 1, usage.ends_with("...?")};
    std::uint32_t without_group = 0;
    for (std::size_t begin = 0; begin < usage.size();) {
        const std::string_view word = usage.substr(begin, usage.find(' ', begin) - begin);
        begin += word.size() + 1;
        if (word.starts_with('?')) without_group = row.counts;
        row.counts <<= 1;
        if (word.ends_with('?')) row.counts |= without_group;
    }
    return row;
}

std::vector<Row> make_table() {
    std::vector<Row> rows;
    for (const auto group :
         {grid_subcommands(), summary_subcommands(), run_subcommands(), source_subcommands(), picture_subcommands()})
        for (const Subcommand& subcommand : group) rows.push_back(make_row(subcommand));
    std::sort(rows.begin(), rows.end(), [](const Row& left, const Row& right) {
        return std::strcmp(left.subcommand.name, right.subcommand.name) < 0;
    });
    rows.emplace_back();
    return rows;
}

const std::vector<Row> table = make_table();

/// Runs `work`, and leaves any failure in the interpreter.
template <class Work>
int guarded(Tcl_Interp* interp, const char* code, Work work) {
    try {
        work();
        return TCL_OK;
    } catch (const TclError&) {
    } catch (const std::exception& error) {
        Tcl_SetObjResult(interp, message(error.what()));
        Tcl_SetErrorCode(interp, "DG", code, nullptr);
    }
    return TCL_ERROR;
}

int dg_command(void* session, Tcl_Interp* interp, int count, Tcl_Obj* const* words) {
    if (count < 2) {
        Tcl_WrongNumArgs(interp, 1, words, "subcommand ?arg ...?");
        return TCL_ERROR;
    }
    int index = 0;
    if (Tcl_GetIndexFromObjStruct(interp, words[1], table.data(), sizeof(Row), "subcommand", TCL_EXACT, &index) !=
        TCL_OK)
        return TCL_ERROR;
    const Row& row = table[static_cast<std::size_t>(index)];
    const Arguments arguments(words + 2, words + count);
    if (!row.takes(arguments.size())) {
        Tcl_WrongNumArgs(interp, 2, words, row.counts == 1 ? nullptr : row.subcommand.usage);
        return TCL_ERROR;
    }
    return guarded(interp, "REFUSED", [&] {
        if (Tcl_Obj* const result = row.subcommand.run(*static_cast<Session*>(session), arguments))
            Tcl_SetObjResult(interp, result);
    });
}

} // namespace
} // namespace pleat::dg

extern "C" DLLEXPORT int Dg_Init(Tcl_Interp* interp) {
    using namespace pleat::dg;
    if (!Tcl_InitStubs(interp, "8.6-", 0)) return TCL_ERROR;
    const int status = guarded(interp, "CONNECT", [&] {
        auto* const session = new Session(interp);
        Tcl_CallWhenDeleted(
            interp, [](void* owned, Tcl_Interp*) { delete static_cast<Session*>(owned); }, session);
        Tcl_CreateObjCommand(interp, "::Dg", dg_command, session, nullptr);
    });
    return status == TCL_OK ? Tcl_PkgProvide(interp, "Dg", PLEAT_VERSION) : status;
}
