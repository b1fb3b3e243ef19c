pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw libelf)
find_library(ZYDIS Zydis REQUIRED)
find_library(IBERTY iberty REQUIRED)
find_package(ZLIB REQUIRED)

pleat_sources(sources)
add_library(pleat_elf STATIC ${sources})
pleat_folder(pleat_elf platforms/elf)
target_link_libraries(pleat_elf PUBLIC pleat_common PkgConfig::ELFUTILS ${ZYDIS} PRIVATE ${IBERTY} ZLIB::ZLIB)
