pleat_unit_test(m68020 pleat_m68020)
