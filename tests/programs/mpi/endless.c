/* Sends to itself until its input ends, with a request made at the start if it has an argument. */
#include <mpi.h>
#include <poll.h>
#include <stdio.h>

int main(int count, char** arguments) {
    MPI_Init(&count, &arguments);
    MPI_Datatype triple;
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    int out[3] = {0}, in[3];
    MPI_Request request;
    MPI_Send_init(out, 1, triple, 0, 0, MPI_COMM_SELF, &request);
    puts("ready");
    fflush(stdout);
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 0) == 0) {
        for (int i = 0; i < 1000; i++) MPI_Alltoall(out, 1, triple, in, 1, triple, MPI_COMM_SELF);
        if (count == 1) continue;
        MPI_Start(&request);
        MPI_Recv(in, 1, triple, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
