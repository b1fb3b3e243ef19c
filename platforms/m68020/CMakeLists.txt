pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET capstone)

file(GLOB sources CONFIGURE_DEPENDS host/*.cpp)
add_library(pleat_m68020 STATIC ${sources})
target_link_libraries(pleat_m68020 PUBLIC pleat_linux PkgConfig::CAPSTONE)

configure_file(ISAN.config ${PROJECT_BINARY_DIR}/share/pleat/ISAN.config COPYONLY)
install(FILES ISAN.config DESTINATION share/pleat)

add_subdirectory(agent)
