# The folder that implements arch/ has the processor's name.
set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(NOT IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${processor})
    message(FATAL_ERROR "pleat does not run on ${processor}: there is no folder platforms/${processor}")
endif()
# The few headers that others need from it, which they include as "processor/NAME".
set(processor_headers ${CMAKE_CURRENT_SOURCE_DIR}/${processor}/include)

add_subdirectory(elf)
add_subdirectory(arch)
add_subdirectory(${processor})
add_subdirectory(runtimes)
add_subdirectory(linux)
add_subdirectory(m68020)
