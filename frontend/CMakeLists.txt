find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)

pleat_sources(sources)
add_library(pleat_frontend STATIC ${sources})
pleat_folder(pleat_frontend frontend)
target_link_libraries(pleat_frontend PUBLIC pleat_common
                      PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json OpenSSL::SSL SQLite::SQLite3 ZLIB::ZLIB)
# Parsing a command line takes no time worth the optimiser's.
set_source_files_properties(commands/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(pleat main.cpp)
target_link_libraries(pleat PRIVATE pleat_frontend)
install(TARGETS pleat COMPONENT daemon) # compute nodes need it for `pleat exec`
