pleat_unit_test(runtimes pleat_runtimes)
pleat_folder(test_runtimes tests)
