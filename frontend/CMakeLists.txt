find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)

# All of the folders, for the tests.
add_library(pleat_frontend INTERFACE)

# Makes a folder the library pleat_FOLDER. It sees the headers of the folders that it USES, and of those that they use.
# Each of them must have been declared before it, so the folders cannot form a loop.
function(frontend_folder folder)
    cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "USES;LIBRARIES")
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_library(pleat_${folder} STATIC ${sources})
    pleat_folder(pleat_${folder} frontend/${folder})
    foreach(used ${folder_USES})
        if(NOT TARGET pleat_${used})
            message(FATAL_ERROR "frontend/${folder} may not use frontend/${used}, which is declared after it")
        endif()
        target_link_libraries(pleat_${folder} PUBLIC pleat_${used})
    endforeach()
    target_link_libraries(pleat_${folder} PUBLIC pleat_common PRIVATE ${folder_LIBRARIES})
    target_link_libraries(pleat_frontend INTERFACE pleat_${folder})
endfunction()

frontend_folder(process)
frontend_folder(store)
frontend_folder(recording USES store LIBRARIES pleat_runtime_names SQLite::SQLite3 ZLIB::ZLIB)
frontend_folder(report USES store LIBRARIES nlohmann_json::nlohmann_json)
frontend_folder(prometheus USES store report)
frontend_folder(hosts USES process store report LIBRARIES nlohmann_json::nlohmann_json pleat_tls)
frontend_folder(visis USES process store hosts)
frontend_folder(consultant USES store report hosts)
frontend_folder(feedback USES store report hosts consultant)
frontend_folder(run USES process store recording report prometheus hosts visis consultant feedback)
frontend_folder(commands USES process store recording report hosts visis feedback run LIBRARIES CLI11::CLI11)
# Parsing a command line takes no time worth the optimiser's.
set_source_files_properties(commands/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(pleat main.cpp)
target_link_libraries(pleat PRIVATE pleat_commands)
install(TARGETS pleat COMPONENT daemon) # compute nodes need it for `pleat exec`
