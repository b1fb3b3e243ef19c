find_package(Catch2 REQUIRED)
find_program(TCLSH tclsh REQUIRED)

# The Catch2 tests in unit/AREA become the program test_AREA, linked with the given libraries.
function(pleat_unit_test area)
    pleat_sources(sources)
    add_executable(test_${area} ${sources})
    set_target_properties(test_${area} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    target_compile_options(test_${area} PRIVATE -O0)
    target_link_libraries(test_${area} PRIVATE Catch2::Catch2WithMain ${ARGN})
    add_test(NAME unit/${area} COMMAND test_${area})
endfunction()

add_library(sample_run STATIC support/sample_run.cpp)
pleat_folder(sample_run tests)
target_compile_options(sample_run PRIVATE -O0)
target_link_libraries(sample_run PUBLIC pleat_frontend)

add_library(assembled_library STATIC support/assembled_library.cpp)
pleat_folder(assembled_library tests)
target_compile_options(assembled_library PRIVATE -O0)
target_link_libraries(assembled_library PUBLIC pleat_elf)

add_library(jvm_image STATIC support/jvm_image.cpp)
pleat_folder(jvm_image tests)
target_compile_options(jvm_image PRIVATE -O0)
target_link_libraries(jvm_image PUBLIC pleat_runtimes)

add_executable(route_daemon support/route_daemon.cpp)
set_target_properties(route_daemon PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(route_daemon PRIVATE pleat_daemon)

add_subdirectory(fuzz)
file(GLOB parts CONFIGURE_DEPENDS unit/*/CMakeLists.txt bench/CMakeLists.txt bench/*/CMakeLists.txt)
foreach(part ${parts})
    cmake_path(GET part PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} e2e/*.test)
foreach(script ${scripts})
    add_test(NAME ${script} COMMAND ${TCLSH} ${CMAKE_CURRENT_SOURCE_DIR}/${script})
    set_tests_properties(${script} PROPERTIES ENVIRONMENT PLEAT_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 600
                         SKIP_RETURN_CODE 77)
endforeach()
