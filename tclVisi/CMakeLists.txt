pkg_check_modules(TCL REQUIRED IMPORTED_TARGET tcl>=8.6)
pkg_check_modules(X11 REQUIRED IMPORTED_TARGET x11)
string(REGEX MATCH "^[0-9]+\\.[0-9]+" tcl_release ${TCL_VERSION})
find_library(TCL_STUBS NAMES tclstub${tcl_release} tclstub HINTS ${TCL_LIBRARY_DIRS} REQUIRED)
find_library(TK_STUBS NAMES tkstub${tcl_release} tkstub HINTS ${TCL_LIBRARY_DIRS} REQUIRED)

# A package that any Tcl of this major version can load.
function(pleat_tcl_package name)
    cmake_parse_arguments(PARSE_ARGV 1 package "" "" "SOURCES;LIBRARIES")
    add_library(${name} MODULE ${package_SOURCES})
    pleat_folder(${name} tclVisi)
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/pleat
                                             INSTALL_RPATH "$ORIGIN/.." CXX_VISIBILITY_PRESET hidden)
    target_compile_definitions(${name} PRIVATE USE_TCL_STUBS USE_TK_STUBS)
    target_include_directories(${name} SYSTEM PRIVATE ${TCL_INCLUDE_DIRS})
    target_link_libraries(${name} PRIVATE ${package_LIBRARIES} ${TCL_STUBS})
    target_link_options(${name} PRIVATE LINKER:--no-undefined LINKER:--as-needed)
    install(TARGETS ${name} LIBRARY DESTINATION lib/pleat)
endfunction()

pleat_sources(sources)
list(FILTER sources EXCLUDE REGEX "/dg_image\\.cpp$")
pleat_tcl_package(Dg SOURCES ${sources} LIBRARIES pleat_visi)
pleat_tcl_package(DgImage SOURCES dg_image.cpp LIBRARIES pleat_common PkgConfig::X11 ${TK_STUBS})
set_source_files_properties(cells.cpp curves.cpp dg_image.cpp picture.cpp summary_commands.cpp
                            PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")

add_executable(tclVisi main.cpp)
target_link_libraries(tclVisi PRIVATE pleat_common PkgConfig::TCL)
add_dependencies(tclVisi Dg DgImage)

configure_file(pkgIndex.tcl.in ${PROJECT_BINARY_DIR}/lib/pleat/pkgIndex.tcl @ONLY)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/launch.tcl ${PROJECT_BINARY_DIR}/lib/pleat/launch.tcl SYMBOLIC)

install(TARGETS tclVisi RUNTIME DESTINATION bin)
install(FILES launch.tcl ${PROJECT_BINARY_DIR}/lib/pleat/pkgIndex.tcl DESTINATION lib/pleat)
