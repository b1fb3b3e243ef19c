pleat_unit_test(tracing pleat_linux)
