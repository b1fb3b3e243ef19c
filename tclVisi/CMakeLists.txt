pkg_check_modules(TCL REQUIRED IMPORTED_TARGET tcl>=8.6)
find_library(TCL_STUBS NAMES tclstub8.6 tclstub HINTS ${TCL_LIBRARY_DIRS} REQUIRED)

pleat_sources(sources)
add_library(Dg MODULE ${sources})
pleat_folder(Dg tclVisi)
set_target_properties(Dg PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/pleat INSTALL_RPATH "$ORIGIN/.."
                                    CXX_VISIBILITY_PRESET hidden)
set_source_files_properties(picture.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_compile_definitions(Dg PRIVATE USE_TCL_STUBS)
target_include_directories(Dg SYSTEM PRIVATE ${TCL_INCLUDE_DIRS})
target_link_libraries(Dg PRIVATE pleat_visi ${TCL_STUBS})
target_link_options(Dg PRIVATE LINKER:--no-undefined LINKER:--as-needed)

add_executable(tclVisi main.cpp)
target_link_libraries(tclVisi PRIVATE pleat_common PkgConfig::TCL)
add_dependencies(tclVisi Dg)

configure_file(pkgIndex.tcl.in ${PROJECT_BINARY_DIR}/lib/pleat/pkgIndex.tcl @ONLY)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/launch.tcl ${PROJECT_BINARY_DIR}/lib/pleat/launch.tcl SYMBOLIC)

install(TARGETS tclVisi RUNTIME DESTINATION bin)
install(TARGETS Dg LIBRARY DESTINATION lib/pleat)
install(FILES launch.tcl ${PROJECT_BINARY_DIR}/lib/pleat/pkgIndex.tcl DESTINATION lib/pleat)
