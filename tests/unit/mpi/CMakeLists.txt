pleat_unit_test(mpi pleat_runtimes)
