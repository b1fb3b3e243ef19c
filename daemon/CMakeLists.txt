pleat_sources(sources)
add_library(pleat_daemon STATIC ${sources})
pleat_folder(pleat_daemon daemon)
target_link_libraries(pleat_daemon PUBLIC pleat_common pleat_tls)

add_executable(pleatd main.cpp)
target_link_libraries(pleatd PRIVATE pleat_daemon pleat_linux)
# Only pleat-link uses OpenSSL.
target_link_options(pleatd PRIVATE LINKER:--as-needed)
install(TARGETS pleatd COMPONENT daemon)

add_executable(pleat-link link/main.cpp)
set_target_properties(pleat-link PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
target_link_libraries(pleat-link PRIVATE pleat_daemon)
add_dependencies(pleatd pleat-link)
install(TARGETS pleat-link DESTINATION libexec COMPONENT daemon)

add_executable(pleat-m68020 m68020/main.cpp)
set_target_properties(pleat-m68020 PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
target_link_libraries(pleat-m68020 PRIVATE pleat_daemon pleat_m68020)
target_link_options(pleat-m68020 PRIVATE LINKER:--as-needed)
install(TARGETS pleat-m68020 DESTINATION libexec)
