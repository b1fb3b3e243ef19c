pleat_unit_test(hosts pleat_frontend)
