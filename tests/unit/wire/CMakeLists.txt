pleat_unit_test(wire pleat_daemon)
