pleat_unit_test(symbols pleat_linux)
target_compile_definitions(test_symbols PRIVATE PROGRAMS="${PROJECT_SOURCE_DIR}/tests/programs")
