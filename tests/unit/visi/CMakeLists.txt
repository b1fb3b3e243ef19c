pleat_unit_test(visi pleat_frontend pleat_visi)
