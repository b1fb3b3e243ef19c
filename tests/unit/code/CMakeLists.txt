pleat_unit_test(code pleat_linux)
