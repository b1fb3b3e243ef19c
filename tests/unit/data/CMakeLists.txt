pleat_unit_test(data pleat_common)
