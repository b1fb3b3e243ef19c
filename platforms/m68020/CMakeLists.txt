pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET capstone)

file(GLOB sources CONFIGURE_DEPENDS host/*.cpp)
add_library(pleat_m68020 STATIC ${sources})
pleat_folder(pleat_m68020 platforms/m68020)
target_link_libraries(pleat_m68020 PUBLIC pleat_elf PkgConfig::CAPSTONE)

configure_file(ISAN.config ${PROJECT_BINARY_DIR}/share/pleat/ISAN.config COPYONLY)
install(FILES ISAN.config DESTINATION share/pleat)

add_subdirectory(agent)
