/* Every kind of send, on three ranks. Each case is a function, and prints the messages and bytes that this rank owes.
 * Arguments that MPI must ignore are null or wrong on purpose. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#define CASE(name) __attribute__((noipa)) static void name(void)
#define OWES(messages, bytes) (printf("%s %d %ld\n", __func__, (int)(messages), (long)(bytes)), fflush(stdout))
#define WORLD MPI_COMM_WORLD
#define NO_TYPE MPI_DATATYPE_NULL
#define WAIT(count) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE)

#if MPI_VERSION >= 4 || defined OMPI_HAVE_MPI_EXT_FTMPI
#define HAS_MPI_4 1
#define PERSISTENT(name) MPI_##name##_init
#else
#define PERSISTENT(name) MPIX_##name##_init
#endif

enum { many = 500, long_message = 50000 };
static int rank, next, previous;
static int out[long_message], in[long_message];
static MPI_Request requests[2 * many];
static const int counts[] = {1, 2, 4}, places[] = {0, 8, 16}, byte_places[] = {0, 64, 128};
static MPI_Win window;

CASE(modes) {
    for (int tag = 0; tag < 8; tag++) MPI_Irecv(in + 8 * tag, 8, MPI_INT, previous, tag, WORLD, requests + tag);
    MPI_Barrier(WORLD);
    MPI_Send(out, 1, MPI_INT, next, 0, WORLD);
    MPI_Bsend(out, 2, MPI_INT, next, 1, WORLD);
    MPI_Rsend(out, 3, MPI_INT, next, 2, WORLD);
    MPI_Ssend(out, 4, MPI_INT, next, 3, WORLD);
    MPI_Isend(out, 5, MPI_INT, next, 4, WORLD, requests + 8);
    MPI_Ibsend(out, 6, MPI_INT, next, 5, WORLD, requests + 9);
    MPI_Irsend(out, 7, MPI_INT, next, 6, WORLD, requests + 10);
    MPI_Issend(out, 0, MPI_INT, next, 7, WORLD, requests + 11);
    WAIT(12);
    OWES(9, 28 * 4);
}

CASE(exchanges) {
    MPI_Sendrecv(out, 3, MPI_INT, next, 0, in, 9, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 5, MPI_DOUBLE, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 1, MPI_SHORT, rank == 2 ? MPI_PROC_NULL : next, 0, rank == 0 ? MPI_PROC_NULL : previous, 0,
                         WORLD, MPI_STATUS_IGNORE);
    OWES(rank == 2 ? 2 : 3, 12 + 40 + (rank == 2 ? 0 : 2));
}

CASE(nowhere) {
    MPI_Send(out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Send_init(out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, requests);
    MPI_Start(requests);
    WAIT(1);
    MPI_Request_free(requests);
    OWES(0, 0);
}

CASE(failures) {
    MPI_Comm lenient;
    MPI_Comm_dup(WORLD, &lenient);
    MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
    if (MPI_Send(out, 1, NO_TYPE, next, 0, lenient) == MPI_SUCCESS) abort();
    if (MPI_Send(out, 1, MPI_INT, 99, 0, lenient) == MPI_SUCCESS) abort();
    if (MPI_Bcast(out, 1, NO_TYPE, 0, lenient) == MPI_SUCCESS) abort();
    MPI_Comm_free(&lenient);
    OWES(0, 0);
}

/* The types are freed at once, so each has the handle of the one before. */
CASE(derived_types) {
    for (int blocks = 1; blocks <= 20; blocks++) {
        MPI_Datatype type;
        MPI_Type_vector(blocks, 2, 5, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Isend(out, 3, type, next, 0, WORLD, requests);
        MPI_Type_free(&type);
        MPI_Irecv(in, 120, MPI_INT, previous, 0, WORLD, requests + 1);
        WAIT(2);
    }
    MPI_Allreduce(out, in, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    OWES(21, 3 * 8 * 210 + 12);
}

/* A buffered message is still on its way when its request is started again. */
CASE(persistent) {
    MPI_Send_init(out, 1, MPI_INT, next, 0, WORLD, requests);
    MPI_Ssend_init(out, 2, MPI_INT, next, 1, WORLD, requests + 1);
    for (int tag = 0; tag < 2; tag++) MPI_Recv_init(in + 8 * tag, 8, MPI_INT, previous, tag, WORLD, requests + 2 + tag);
    for (int round = 0; round < 3; round++) MPI_Startall(4, requests), WAIT(4);
    for (int i = 0; i < 4; i++) MPI_Request_free(requests + i);

    MPI_Bsend_init(out, long_message, MPI_INT, next, 2, WORLD, requests);
    for (int round = 0; round < 4; round++) MPI_Start(requests), WAIT(1);
    for (int round = 0; round < 4; round++) MPI_Recv(in, long_message, MPI_INT, previous, 2, WORLD, MPI_STATUS_IGNORE);
    MPI_Request_free(requests);
    OWES(10, 3 * 12 + 4 * 4 * long_message);
}

static void* make_requests(void* unused) {
    for (int i = 0; i < many; i++) {
        MPI_Recv_init(in + i, 1, MPI_INT, rank, i, WORLD, requests + i);
        MPI_Send_init(out, 1, MPI_SHORT, rank, i, WORLD, requests + many + i);
    }
    return unused;
}

CASE(made_by_another_thread) {
    pthread_t maker;
    pthread_create(&maker, NULL, make_requests, NULL);
    pthread_join(maker, NULL);
    MPI_Startall(2 * many, requests);
    WAIT(2 * many);
    for (int i = 0; i < 2 * many; i++) MPI_Request_free(requests + i);
    OWES(many, 2 * many);
}

CASE(one_sided) {
    MPI_Win_lock_all(0, window);
    MPI_Put(out, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Rput(out, 2, MPI_INT, next, 4, 2, MPI_INT, window, requests);
    MPI_Accumulate(out, 3, MPI_INT, next, 8, 3, MPI_INT, MPI_SUM, window);
    MPI_Raccumulate(out, 4, MPI_INT, next, 8, 4, MPI_INT, MPI_SUM, window, requests + 1);
    MPI_Get_accumulate(out, 5, MPI_INT, in, 5, MPI_INT, next, 8, 5, MPI_INT, MPI_SUM, window);
    MPI_Rget_accumulate(out, 6, MPI_INT, in + 8, 6, MPI_INT, next, 8, 6, MPI_INT, MPI_SUM, window, requests + 2);
    MPI_Fetch_and_op(out, in + 16, MPI_INT, next, 8, MPI_SUM, window);
    MPI_Compare_and_swap(out, out + 1, in + 17, MPI_INT, next, 16, window);
    WAIT(3);
    MPI_Win_unlock_all(window);
    OWES(8, (21 + 1 + 2) * 4);
}

CASE(gets) {
    MPI_Win_lock_all(0, window);
    MPI_Get(in, 4, MPI_INT, next, 20, 4, MPI_INT, window);
    MPI_Get_accumulate(NULL, 0, MPI_INT, in + 8, 4, MPI_INT, next, 20, 4, MPI_INT, MPI_NO_OP, window);
    MPI_Fetch_and_op(NULL, in + 16, MPI_INT, next, 20, MPI_NO_OP, window);
    MPI_Put(out, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window);
    MPI_Win_unlock_all(window);
    OWES(0, 0);
}

CASE(from_root) {
    MPI_Bcast(in, 5, MPI_INT, 1, WORLD);
    MPI_Scatter(out, rank == 1 ? 2 : 77, rank == 1 ? MPI_INT : NO_TYPE, in, 2, MPI_INT, 1, WORLD);
    MPI_Iscatterv(out, rank == 1 ? counts : NULL, places, rank == 1 ? MPI_INT : NO_TYPE, in, counts[rank], MPI_INT, 1,
                  WORLD, requests);
    WAIT(1);
    OWES(3, rank == 1 ? (5 + 6 + 7) * 4 : 0);
}

CASE(to_root) {
    MPI_Gather(out, 2, MPI_INT, in, 2, MPI_INT, 2, WORLD);
    MPI_Gatherv(out, counts[rank], MPI_INT, in, rank == 2 ? counts : NULL, places, MPI_INT, 2, WORLD);
    MPI_Ireduce(out, in, 3, MPI_INT, MPI_SUM, 2, WORLD, requests);
    WAIT(1);
    OWES(3, (2 + counts[rank] + 3) * 4);
}

CASE(among_all) {
    const int own[] = {counts[rank], counts[rank], counts[rank]};
    const MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_DOUBLE},
                       own_type[] = {types[rank], types[rank], types[rank]};
    MPI_Allgather(out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    MPI_Allgatherv(out, counts[rank], MPI_INT, in, counts, places, MPI_INT, WORLD);
    MPI_Alltoall(out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    MPI_Alltoallv(out, counts, places, MPI_INT, in, own, places, MPI_INT, WORLD);
    MPI_Alltoallw(out, counts, byte_places, types, in, own, byte_places, own_type, WORLD);
    OWES(5, (2 + counts[rank] + 6 + 7) * 4 + 1 + 4 + 32);
}

CASE(reductions) {
    MPI_Allreduce(out, in, 3, MPI_INT, MPI_SUM, WORLD);
    MPI_Scan(out, in, 4, MPI_INT, MPI_SUM, WORLD);
    MPI_Exscan(out, in, 5, MPI_INT, MPI_SUM, WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Ireduce_scatter_block(out, in, 2, MPI_INT, MPI_SUM, WORLD, requests);
    WAIT(1);
    MPI_Reduce_local(out, in, 9, MPI_INT, MPI_SUM);
    OWES(5, (3 + 4 + 5 + 7 + 6) * 4);
}

CASE(in_place) {
    const int twos[] = {2, 2, 2};
    const MPI_Datatype shorts[] = {MPI_SHORT, MPI_SHORT, MPI_SHORT};
    const void* const at_root = rank == 2 ? MPI_IN_PLACE : out;
    MPI_Gather(at_root, rank == 2 ? 77 : 2, rank == 2 ? NO_TYPE : MPI_INT, in, 2, MPI_INT, 2, WORLD);
    MPI_Gatherv(at_root, rank == 2 ? 77 : counts[rank], MPI_INT, in, counts, places, MPI_INT, 2, WORLD);
    MPI_Allgather(MPI_IN_PLACE, 77, NO_TYPE, in, 3, MPI_INT, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, NO_TYPE, in, counts, places, MPI_INT, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, in, 5, MPI_INT, MPI_SUM, WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 0, NO_TYPE, in, 1, MPI_INT, WORLD);
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, NO_TYPE, in, twos, places, MPI_INT, WORLD);
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, in, twos, byte_places, shorts, WORLD);
    OWES(8, (2 + 2 * counts[rank] + 3 + 5 + 3 + 6) * 4 + 12);
}

/* Ranks 0 and 1 are one group, and rank 2 the other. */
CASE(between_groups) {
    MPI_Comm group, both;
    MPI_Comm_split(WORLD, rank / 2, rank, &group);
    MPI_Intercomm_create(group, 0, WORLD, rank < 2 ? 2 : 0, 0, &both);
    const int first = rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0, last = rank == 2 ? MPI_ROOT : 0;
    MPI_Bcast(in, 1, MPI_INT, first, both);
    MPI_Reduce(out, in, 10, MPI_INT, MPI_SUM, first, both);
    MPI_Scatter(out, 100, MPI_INT, in, 100, MPI_INT, last, both);
    MPI_Gather(out, 1000, MPI_INT, in, 1000, MPI_INT, last, both);
    MPI_Alltoall(out, 3, MPI_INT, in, 3, MPI_INT, both);
    MPI_Comm_free(&both);
    MPI_Comm_free(&group);
    OWES(5, (rank == 0 ? 1 + 1000 + 3 : rank == 1 ? 1000 + 3 : 10 + 200 + 6) * 4);
}

CASE(neighbours) {
    MPI_Comm line, ring, triangle;
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, counts, 1, &next, counts, MPI_INFO_NULL, 0, &ring);
    MPI_Graph_create(WORLD, 3, (int[]){2, 4, 6}, (int[]){1, 2, 0, 2, 0, 1}, 0, &triangle);
    MPI_Neighbor_alltoallv(out, (int[]){1, 10}, places, MPI_INT, in, (int[]){10, 1}, (int[]){0, 16}, MPI_INT, line);
    MPI_Neighbor_allgather(out, 100, MPI_INT, in, 100, MPI_INT, triangle);
    MPI_Neighbor_alltoall(out, 1000, MPI_INT, in, 1000, MPI_INT, triangle);
    const MPI_Aint start = 0;
    const MPI_Datatype type = MPI_SHORT;
    MPI_Ineighbor_alltoallw(out, counts, &start, &type, in, counts, &start, &type, ring, requests);
    WAIT(1);
    OWES(4, ((rank > 0) + 10 * (rank < 2) + 100 + 2000) * 4 + 2);
}

CASE(persistent_collectives) {
    PERSISTENT(Allreduce)(out, in, 3, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests);
    PERSISTENT(Bcast)(in + 8, 5, MPI_INT, 0, WORLD, MPI_INFO_NULL, requests + 1);
    PERSISTENT(Barrier)(WORLD, MPI_INFO_NULL, requests + 2);
    for (int round = 0; round < 2; round++) MPI_Startall(3, requests), WAIT(3);
    for (int i = 0; i < 3; i++) MPI_Request_free(requests + i);
    OWES(6, 2 * (rank == 0 ? 8 : 3) * 4);
}

/* The library sends for itself here, through its public functions. */
CASE(files) {
    MPI_File file;
    MPI_File_open(WORLD, "shared.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, (MPI_Offset)16 * rank, out, 8, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    OWES(0, 0);
}

CASE(version_4) {
#ifdef HAS_MPI_4
    MPI_Psend_init(out, 4, 5, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, requests);
    MPI_Precv_init(in, 4, 5, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, requests + 1);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        MPI_Pready_range(0, 3, requests[0]);
        WAIT(2);
    }
    for (int i = 0; i < 2; i++) MPI_Request_free(requests + i);
    MPI_Isendrecv(out, 1, MPI_INT, next, 1, in, 1, MPI_INT, previous, 1, WORLD, requests);
    MPI_Isendrecv_replace(in + 8, 2, MPI_INT, next, 2, previous, 2, WORLD, requests + 1);
    WAIT(2);
    OWES(4, (40 + 3) * 4);
#else
    OWES(0, 0);
#endif
}

CASE(large_counts) {
#if MPI_VERSION >= 4
    const MPI_Count wide_counts[] = {1, 2, 4};
    const MPI_Aint wide_places[] = {0, 8, 16};
    MPI_Sendrecv_c(out, 3, MPI_INT, next, 0, in, 3, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Scatterv_c(out, wide_counts, wide_places, MPI_INT, in, counts[rank], MPI_INT, 0, WORLD);
    const MPI_Count huge = 5LL << 30;
    MPI_Bcast_c(in, huge, MPI_CHAR, 0, MPI_COMM_SELF); /* which touches none of it */
    OWES(3, (rank == 0 ? 10 : 3) * 4 + huge);
#else
    OWES(0, 0);
#endif
}

int main(void) {
    static char buffer[32 * long_message];
    int threads, *exposed;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threads);
    MPI_Comm_rank(WORLD, &rank);
    next = (rank + 1) % 3;
    previous = (rank + 2) % 3;
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Win_allocate(32 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &window);
    modes(), exchanges(), nowhere(), failures(), derived_types(), persistent(), made_by_another_thread();
    one_sided(), gets(), from_root(), to_root(), among_all(), reductions(), in_place(), between_groups();
    neighbours(), persistent_collectives(), files(), version_4(), large_counts();
    MPI_Win_free(&window);
    return MPI_Finalize();
}
