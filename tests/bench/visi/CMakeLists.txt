add_executable(visi_calls visi_calls.cpp)
set_target_properties(visi_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(visi_calls PRIVATE pleat_visi)
