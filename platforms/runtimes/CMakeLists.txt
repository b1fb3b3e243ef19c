# The code that goes into MPI programs. It takes none of the build's flags, which may ask for a sanitizer.
set(injected ${CMAKE_CURRENT_SOURCE_DIR}/mpi/injected)
set(code ${CMAKE_CURRENT_BINARY_DIR}/mpi_code.bin)
add_custom_command(
    OUTPUT ${code}
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -O2 -Wall -Wextra -Wno-missing-field-initializers -I${PROJECT_SOURCE_DIR}
            -I${processor_headers} -fPIE -fno-builtin -fno-exceptions -fno-stack-protector -mgeneral-regs-only
            -nostdlib -static
            -Wl,--build-id=none -T ${injected}/layout.ld -MD -MF ${code}.d -MT ${code} ${injected}/main.cpp -o ${code}.elf
    COMMAND ${CMAKE_OBJCOPY} -O binary -j .text ${code}.elf ${code}
    DEPENDS ${injected}/main.cpp ${injected}/layout.ld
    DEPFILE ${code}.d
    VERBATIM)
set_source_files_properties(mpi/injected_code.S PROPERTIES OBJECT_DEPENDS ${code}
                                                           COMPILE_DEFINITIONS INJECTED_CODE="${code}")

# Apart, since the frontend needs it for recordings of format 1.
add_library(pleat_runtime_names STATIC names/code_kinds.cpp)
pleat_folder(pleat_runtime_names platforms/runtimes/names)
target_link_libraries(pleat_runtime_names PUBLIC pleat_common)

pleat_sources(sources)
list(FILTER sources EXCLUDE REGEX "/runtimes/names/")
add_library(pleat_runtimes STATIC ${sources} mpi/injected_code.S)
pleat_folder(pleat_runtimes platforms/runtimes)
target_link_libraries(pleat_runtimes PUBLIC pleat_elf pleat_runtime_names)
