/* Prints the nanoseconds that one exchange with itself takes, in the best round.
 * With WRAPPED, it counts as a profiling library does. */
#include <mpi.h>
#include <stdio.h>

#ifdef WRAPPED
long messages, bytes;

__attribute__((noipa)) int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                                     MPI_Request* request) {
    int size;
    PMPI_Type_size(type, &size);
    messages++;
    bytes += (long)count * size;
    return PMPI_Isend(data, count, type, to, tag, comm, request);
}
#endif

static double time_round(void) {
    enum { exchanges = 5000 };
    int out = 0, in;
    const double start = MPI_Wtime();
    for (int i = 0; i < exchanges; i++) {
        MPI_Request request;
        MPI_Isend(&out, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        MPI_Recv(&in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return (MPI_Wtime() - start) * 1e9 / exchanges;
}

int main(void) {
    MPI_Init(NULL, NULL);
    double best = time_round();
    for (int round = 1; round < 400; round++) {
        const double taken = time_round();
        if (taken < best) best = taken;
    }
    printf("%.1f\n", best);
    return MPI_Finalize();
}
