/* Prints the nanoseconds that one exchange with itself takes. With WRAPPED, it counts as a profiling library does. */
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

int main(void) {
    enum { rounds = 2000000 };
    int out = 0, in;
    MPI_Init(NULL, NULL);
    const double start = MPI_Wtime();
    for (int i = 0; i < rounds; i++) {
        MPI_Request request;
        MPI_Isend(&out, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        MPI_Recv(&in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    printf("%.1f\n", (MPI_Wtime() - start) * 1e9 / rounds);
    return MPI_Finalize();
}
