pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw libelf)
find_library(IBERTY iberty REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(COMPRESSION REQUIRED IMPORTED_TARGET liblzma libzstd)
# Only its header is used here. The library is loaded when it is needed.
pkg_check_modules(DEBUGINFOD REQUIRED libdebuginfod)

pleat_sources(sources)
add_library(pleat_elf STATIC ${sources})
pleat_folder(pleat_elf platforms/elf)
target_include_directories(pleat_elf PUBLIC ${processor_headers})
# The processor's folder defines machine.hpp. It is linked, but its other headers cannot be included.
target_link_libraries(pleat_elf PUBLIC pleat_common PkgConfig::ELFUTILS
                      PRIVATE ${IBERTY} ZLIB::ZLIB PkgConfig::COMPRESSION ${CMAKE_DL_LIBS}
                      INTERFACE $<LINK_ONLY:pleat_${processor}>)
