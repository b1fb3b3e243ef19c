find_library(ZYDIS Zydis REQUIRED)

pleat_sources(sources)
add_library(pleat_x86_64 STATIC ${sources} snippets.S)
pleat_folder(pleat_x86_64 platforms/x86_64)
target_link_libraries(pleat_x86_64 PUBLIC pleat_arch ${ZYDIS})
