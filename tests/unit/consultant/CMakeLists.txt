pleat_unit_test(consultant pleat_consultant pleat_recording)
target_compile_definitions(test_consultant PRIVATE RECORDINGS="${CMAKE_CURRENT_SOURCE_DIR}/recordings")
