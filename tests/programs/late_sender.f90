! The same as late_sender.c. The C preprocessor's BINDING is the module to use: mpi or mpi_f08.
subroutine exchange(rank)
    use BINDING
    implicit none
    integer, intent(in) :: rank
    double precision :: numbers(100)
    integer :: problem
    numbers = 0
    if (rank == 1) call MPI_Send(numbers, 100, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, problem)
    if (rank == 0) call MPI_Recv(numbers, 100, MPI_DOUBLE_PRECISION, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, problem)
end subroutine

program late_sender
    use BINDING
    use iso_c_binding, only: c_int
    implicit none
    interface
        subroutine usleep(microseconds) bind(c)
            import c_int
            integer(c_int), value :: microseconds
        end subroutine
    end interface
    integer :: rank, round, problem
    double precision :: start, waited = 0

    call MPI_Init(problem)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, problem)
    do round = 1, 50
        if (rank == 1) call usleep(20000)
        start = MPI_Wtime()
        call exchange(rank)
        waited = waited + MPI_Wtime() - start
    end do
    print '(a, i0, a, f0.6)', 'rank ', rank, ' waited ', waited
    call MPI_Finalize(problem)
end program
