pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw libelf)
find_library(IBERTY iberty REQUIRED)
find_package(ZLIB REQUIRED)

pleat_sources(sources)
add_library(pleat_elf STATIC ${sources})
pleat_folder(pleat_elf platforms/elf)
target_include_directories(pleat_elf PUBLIC ${processor_headers})
# The processor's folder defines machine.hpp. It is linked, but its other headers cannot be included.
target_link_libraries(pleat_elf PUBLIC pleat_common PkgConfig::ELFUTILS PRIVATE ${IBERTY} ZLIB::ZLIB
                      INTERFACE $<LINK_ONLY:pleat_${processor}>)
