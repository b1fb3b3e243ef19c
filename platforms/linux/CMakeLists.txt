# Debian's shared hwloc recommends its plugins, with which apt would bring X libraries to a compute node.
pkg_check_modules(HWLOC REQUIRED hwloc)
find_library(HWLOC_LIBRARY NAMES libhwloc.a hwloc HINTS ${HWLOC_LIBRARY_DIRS} REQUIRED)
list(TRANSFORM HWLOC_STATIC_LIBRARIES REPLACE "^hwloc$" ${HWLOC_LIBRARY})

pleat_sources(sources)
add_library(pleat_linux STATIC ${sources})
pleat_folder(pleat_linux platforms/linux)
target_link_libraries(pleat_linux PUBLIC pleat_arch pleat_runtimes PRIVATE ${HWLOC_STATIC_LIBRARIES})

foreach(file trace.h trace.f90)
    configure_file(stepping/marks/${file} ${PROJECT_BINARY_DIR}/include/pleat/${file} COPYONLY)
    install(FILES stepping/marks/${file} DESTINATION include/pleat)
endforeach()
