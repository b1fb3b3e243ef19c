// tclVisi: a Tcl interpreter that finds Dg beside itself. The rest is launch.tcl.
#include "common/exit_status.hpp"
#include "common/files.hpp"

#include <cstdio>
#include <malloc.h>
#include <tcl.h>

namespace {

Tcl_Obj* to_tcl(const char* native) {
    Tcl_DString converted;
    Tcl_Obj* const word = Tcl_NewStringObj(Tcl_ExternalToUtfDString(nullptr, native, -1, &converted), -1);
    Tcl_DStringFree(&converted);
    return word;
}

} // namespace

int main(int count, char** arguments) {
    // Or each picture's memory goes back to the kernel, and is faulted in again for the next.
    for (const int threshold : {M_MMAP_THRESHOLD, M_TRIM_THRESHOLD}) mallopt(threshold, 16 << 20);
    Tcl_FindExecutable(arguments[0]);
    // Names are UTF-8 whatever the locale, and services and batch jobs often have none.
    Tcl_SetSystemEncoding(nullptr, "utf-8");
    Tcl_Interp* const interp = Tcl_CreateInterp();
    Tcl_Obj* const words = Tcl_NewListObj(0, nullptr);
    for (int index = 1; index < count; ++index) Tcl_ListObjAppendElement(nullptr, words, to_tcl(arguments[index]));
    Tcl_SetVar2Ex(interp, "argv", nullptr, words, TCL_GLOBAL_ONLY);
    Tcl_Obj* const launcher = to_tcl(pleat::installed_file("lib/pleat/launch.tcl").c_str());
    Tcl_IncrRefCount(launcher);
    if (Tcl_Init(interp) != TCL_OK || Tcl_FSEvalFile(interp, launcher) != TCL_OK)
        std::fprintf(stderr, "tclVisi: %s\n", Tcl_GetStringResult(interp));
    Tcl_Exit(pleat::own_failure);
}
