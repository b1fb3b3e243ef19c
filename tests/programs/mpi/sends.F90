! Sends through Fortran's bindings, on three ranks: 4 messages and 136 bytes each, and 20 more from rank 0.
! The preprocessor's BINDING is the module to use, if any, and REQUEST its type for a request.
program sends
#ifdef BINDING
    use BINDING
    implicit none
#else
    implicit none
    include 'mpif.h'
#endif
    integer :: rank, problem, round, out(40) = 0, in(40) = 0
    REQUEST :: requests(2)

    call MPI_Init(problem)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, problem)
    call MPI_Send(out, 40, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, problem)
    call MPI_Bcast(in, 5, MPI_INTEGER, 0, MPI_COMM_WORLD, problem)
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 4, MPI_INTEGER, MPI_COMM_WORLD, problem)
    call MPI_Send_init(out, 15, MPI_INTEGER, mod(rank + 1, 3), 0, MPI_COMM_WORLD, requests(1), problem)
    call MPI_Recv_init(in, 15, MPI_INTEGER, mod(rank + 2, 3), 0, MPI_COMM_WORLD, requests(2), problem)
    do round = 1, 2
        call MPI_Startall(2, requests, problem)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, problem)
    end do
    call MPI_Finalize(problem)
end program
