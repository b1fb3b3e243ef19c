/* Passes 5,000 datatypes, of 4 to 20,000 bytes, to a function of its own, and wrong values to another. */
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

__attribute__((noipa)) double pack(int count, MPI_Datatype type, double weight) { return type ? count * weight : 0; }
__attribute__((noipa)) void misuse(intptr_t value) { __asm__("" : : "r"(value)); }

int main(void) {
    static long zeros[8];
    misuse((intptr_t)MPI_DOUBLE_INT);
    MPI_Init(NULL, NULL);
    for (int length = 1; length <= 5000; length++) {
        MPI_Datatype type;
        MPI_Type_contiguous(length, MPI_INT, &type);
        MPI_Type_commit(&type);
        if (pack(2, type, 0.25) != 0.5) abort();
    }
    pack(1, MPI_DOUBLE, 0);
    const intptr_t wrong[] = {
        0, 8, -1, 0xcccccccc, (intptr_t)zeros, (intptr_t)MPI_DATATYPE_NULL, (intptr_t)MPI_COMM_SELF};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) misuse(wrong[i]);
    MPI_Finalize();
    misuse((intptr_t)MPI_DOUBLE_INT);
}
