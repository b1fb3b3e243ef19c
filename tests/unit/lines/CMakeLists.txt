pleat_unit_test(lines pleat_linux)
target_compile_definitions(test_lines PRIVATE PROGRAMS="${PROJECT_SOURCE_DIR}/tests/programs")
