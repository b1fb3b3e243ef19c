// One rank or thread sleeps while the other waits at a barrier. Built with -fopenmp, or else for MPI.
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#else
#include <mpi.h>
#endif

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

__attribute__((noipa)) void meet(int waits) {
    const double start = seconds();
#ifdef _OPENMP
#pragma omp barrier
#else
    MPI_Barrier(MPI_COMM_WORLD);
#endif
    if (waits) printf("meet %f\n", seconds() - start);
}

static void take_part(int rank) {
    if (rank == 0) usleep(600000);
    meet(rank != 0);
}

int main(void) {
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
    take_part(omp_get_thread_num());
#else
    int rank = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    take_part(rank);
    MPI_Finalize();
#endif
    return 0;
}
