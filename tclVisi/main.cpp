// tclVisi: a Tcl interpreter that finds Dg beside itself. The rest is launch.tcl.
#include "common/exit_status.hpp"
#include "common/files.hpp"

#include <cstdio>
#include <tcl.h>

int main(int count, char** arguments) {
    Tcl_FindExecutable(arguments[0]);
    // Names are UTF-8 whatever the locale, and services and batch jobs often have none.
    Tcl_SetSystemEncoding(nullptr, "utf-8");
    Tcl_Interp* const interp = Tcl_CreateInterp();
    Tcl_Obj* const words = Tcl_NewListObj(0, nullptr);
    for (int index = 1; index < count; ++index)
        Tcl_ListObjAppendElement(nullptr, words, Tcl_NewStringObj(arguments[index], -1));
    Tcl_SetVar2Ex(interp, "argv", nullptr, words, TCL_GLOBAL_ONLY);
    if (Tcl_Init(interp) != TCL_OK ||
        Tcl_EvalFile(interp, pleat::installed_file("lib/pleat/launch.tcl").c_str()) != TCL_OK)
        std::fprintf(stderr, "tclVisi: %s\n", Tcl_GetStringResult(interp));
    Tcl_Exit(pleat::own_failure);
}
