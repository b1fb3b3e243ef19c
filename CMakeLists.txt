cmake_minimum_required(VERSION 3.25)
project(pleat VERSION 0.1.0 DESCRIPTION "Live performance monitor" LANGUAGES C CXX ASM)

option(PLEAT_TESTS "Build the tests and benchmarks" OFF)
option(PLEAT_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${PLEAT_WERROR})
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow=local;-Wno-missing-field-initializers>"
                    "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>")

# The build tree is laid out like an installed prefix, so programs find their parts the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
# Otherwise the build tree gets a path of empty entries, which makes the loader search the current folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME full)

find_package(PkgConfig REQUIRED)

# A folder is seen only through a link in an include directory of its own, so a target can include
# "common/model/focus.hpp" only if it links that folder's library.
function(pleat_folder target folder)
    string(REPLACE / _ view_name ${folder})
    set(view ${PROJECT_BINARY_DIR}/views/${view_name})
    get_filename_component(parent ${view}/${folder} DIRECTORY)
    file(MAKE_DIRECTORY ${parent})
    file(RELATIVE_PATH source ${parent} ${PROJECT_SOURCE_DIR}/${folder})
    file(CREATE_LINK ${source} ${view}/${folder} SYMBOLIC)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL INTERFACE_LIBRARY)
        target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${view}>)
    else()
        target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${view}>)
    endif()
endfunction()

# Every C++ file in the current folder and below it, less a program's main.cpp.
function(pleat_sources result)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS *.cpp)
    list(FILTER found EXCLUDE REGEX "/main\\.cpp$")
    set(${result} ${found} PARENT_SCOPE)
endfunction()

add_subdirectory(common)
add_subdirectory(platforms)
add_subdirectory(daemon)
add_subdirectory(frontend)
add_subdirectory(visi)
add_subdirectory(tclVisi)
add_subdirectory(tcl)
add_subdirectory(docs)
add_subdirectory(platforms/debian)

if(PLEAT_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
