pleat_unit_test(code pleat_x86_64)
