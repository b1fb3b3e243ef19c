pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw libelf)
# Debian's shared hwloc recommends its plugins, with which apt would bring X libraries to a compute node.
pkg_check_modules(HWLOC REQUIRED hwloc)
find_library(HWLOC_LIBRARY NAMES libhwloc.a hwloc HINTS ${HWLOC_LIBRARY_DIRS} REQUIRED)
list(TRANSFORM HWLOC_STATIC_LIBRARIES REPLACE "^hwloc$" ${HWLOC_LIBRARY})
find_library(ZYDIS Zydis REQUIRED)
find_library(IBERTY iberty REQUIRED)
find_package(ZLIB REQUIRED)

# The code that goes into MPI programs. It takes none of the build's flags, which may ask for a sanitizer.
set(injected ${CMAKE_CURRENT_SOURCE_DIR}/runtimes/mpi/injected)
set(code ${CMAKE_CURRENT_BINARY_DIR}/mpi_code.bin)
add_custom_command(
    OUTPUT ${code}
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -O2 -Wall -Wextra -Wno-missing-field-initializers -I${PROJECT_SOURCE_DIR}
            -fPIE -fno-builtin -fno-exceptions -fno-stack-protector -mno-sse -mno-mmx -nostdlib -static
            -Wl,--build-id=none -T ${injected}/layout.ld -MD -MF ${code}.d -MT ${code} ${injected}/main.cpp -o ${code}.elf
    COMMAND ${CMAKE_OBJCOPY} -O binary -j .text ${code}.elf ${code}
    DEPENDS ${injected}/main.cpp ${injected}/layout.ld
    DEPFILE ${code}.d
    VERBATIM)
set_source_files_properties(runtimes/mpi/injected_code.S PROPERTIES OBJECT_DEPENDS ${code}
                                                                    COMPILE_DEFINITIONS INJECTED_CODE="${code}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS linux/*.cpp runtimes/*.cpp runtimes/*.S x86_64/*.cpp x86_64/*.S)
list(FILTER sources EXCLUDE REGEX "/injected/main\\.cpp$")
add_library(pleat_linux STATIC ${sources})
pleat_folder(pleat_linux platforms)
target_link_libraries(pleat_linux PUBLIC pleat_common PkgConfig::ELFUTILS ${HWLOC_STATIC_LIBRARIES} ${ZYDIS} ${IBERTY} ZLIB::ZLIB)

foreach(file trace.h trace.f90)
    configure_file(linux/stepping/marks/${file} ${PROJECT_BINARY_DIR}/include/pleat/${file} COPYONLY)
    install(FILES linux/stepping/marks/${file} DESTINATION include/pleat)
endforeach()

add_subdirectory(m68020)
