add_library(pleat_arch INTERFACE)
pleat_folder(pleat_arch platforms/arch)
target_link_libraries(pleat_arch INTERFACE pleat_elf)
