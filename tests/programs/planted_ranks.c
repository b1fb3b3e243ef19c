// MPI ranks of which the first has far more to do.
#include <mpi.h>

static volatile double sum;

__attribute__((noipa)) static void pack(int amount) {
    for (int step = 0; step < amount; ++step) sum += step;
}

__attribute__((noipa)) static int exchange(int goes_on) {
    int all_go_on = 0;
    MPI_Allreduce(&goes_on, &all_go_on, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return all_go_on;
}

int main(void) {
    int rank = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const double end = MPI_Wtime() + 2;
    do pack(rank == 0 ? 20000000 : 2000000);
    while (exchange(MPI_Wtime() < end));
    return MPI_Finalize();
}
