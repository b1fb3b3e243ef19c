pleat_sources(sources)
add_library(pleat_daemon STATIC ${sources})
pleat_folder(pleat_daemon daemon)
target_link_libraries(pleat_daemon PUBLIC pleat_common)

add_executable(pleatd main.cpp)
target_link_libraries(pleatd PRIVATE pleat_daemon pleat_linux)
install(TARGETS pleatd)
