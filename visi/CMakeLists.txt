# It exports all that its installed headers declare, whether it uses that itself or not.
add_library(pleat_visi SHARED data_grid.cpp link.cpp visi.cpp
            "$<FILTER:$<TARGET_OBJECTS:pleat_common>,INCLUDE,/(distribution|focus|hierarchy|histogram|metric|source_file|span_set)\\.cpp\\.o$>")
pleat_folder(pleat_visi visi)
set_target_properties(pleat_visi PROPERTIES EXPORT_NAME visi SOVERSION ${PROJECT_VERSION_MAJOR})
target_compile_features(pleat_visi PUBLIC cxx_std_20)
target_include_directories(pleat_visi INTERFACE $<INSTALL_INTERFACE:include/pleat>)
target_link_libraries(pleat_visi PUBLIC $<BUILD_INTERFACE:pleat_common>)
target_link_options(pleat_visi PRIVATE LINKER:--no-undefined LINKER:--as-needed)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(pleatConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS pleat_visi EXPORT pleat LIBRARY DESTINATION lib)
install(EXPORT pleat NAMESPACE pleat:: FILE pleatConfig.cmake DESTINATION lib/cmake/pleat)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pleatConfigVersion.cmake DESTINATION lib/cmake/pleat)
install(FILES data_grid.hpp visi.hpp DESTINATION include/pleat/visi)
set(model boxed.hpp distribution.hpp finding.hpp focus.hpp hierarchy.hpp histogram.hpp
          metric.hpp precision.hpp source_file.hpp span_set.hpp word_array.hpp)
list(TRANSFORM model PREPEND ../common/model/)
install(FILES ${model} DESTINATION include/pleat/common/model)
install(FILES ../common/time.hpp DESTINATION include/pleat/common)
install(DIRECTORY examples DESTINATION share/pleat)
