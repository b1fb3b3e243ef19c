pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw libelf)
# Debian's shared hwloc recommends its plugins, with which apt would bring X libraries to a compute node.
pkg_check_modules(HWLOC REQUIRED hwloc)
find_library(HWLOC_LIBRARY NAMES libhwloc.a hwloc HINTS ${HWLOC_LIBRARY_DIRS} REQUIRED)
list(TRANSFORM HWLOC_STATIC_LIBRARIES REPLACE "^hwloc$" ${HWLOC_LIBRARY})
find_library(ZYDIS Zydis REQUIRED)
find_library(IBERTY iberty REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS linux/*.cpp x86_64/*.cpp x86_64/*.S)
add_library(pleat_linux STATIC ${sources})
pleat_folder(pleat_linux platforms)
target_link_libraries(pleat_linux PUBLIC pleat_common PkgConfig::ELFUTILS ${HWLOC_STATIC_LIBRARIES} ${ZYDIS} ${IBERTY} ZLIB::ZLIB)

foreach(file trace.h trace.f90)
    configure_file(linux/stepping/marks/${file} ${PROJECT_BINARY_DIR}/include/pleat/${file} COPYONLY)
    install(FILES linux/stepping/marks/${file} DESTINATION include/pleat)
endforeach()

add_subdirectory(m68020)
