// An MPI program with known traffic, in which rank 1 keeps rank 0 waiting. Each prints its time in MPI.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { rounds = 50, doubles = 100 };

__attribute__((noipa)) void exchange(int rank) {
    double numbers[doubles] = {0};
    if (rank == 1) MPI_Send(numbers, doubles, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(numbers, doubles, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(void) {
    MPI_Init(NULL, NULL);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double waited = 0;
    for (int i = 0; i < rounds; ++i) {
        if (rank == 1) usleep(20000);
        const double start = MPI_Wtime();
        exchange(rank);
        waited += MPI_Wtime() - start;
    }
    printf("rank %d waited %f\n", rank, waited);
    MPI_Finalize();
    return 0;
}
