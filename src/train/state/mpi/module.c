/* Implements the functions of sec_ranks with MPI. */
#include "train/state/mpi/module.h"

#include <mpi.h>

/* MPI counts elements in an int, so a longer array is summed in pieces. */
enum { MAX_PIECE_LENGTH = 1 << 28 };

/* Sums on rank 0 and broadcasts the result. An MPI_Allreduce may round differently on each rank, and this cannot. */
static int sum_piece(void *piece, int length, MPI_Datatype type) {
    int rank = 0;
    int error = MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (error) return error;

    if (rank == 0)
        error = MPI_Reduce(MPI_IN_PLACE, piece, length, type, MPI_SUM, 0, MPI_COMM_WORLD);
    else
        error = MPI_Reduce(piece, NULL, length, type, MPI_SUM, 0, MPI_COMM_WORLD);
    if (error) return error;

    return MPI_Bcast(piece, length, type, 0, MPI_COMM_WORLD);
}

static int sum(void *data, secant_dtype dtype, int64_t count) {
    MPI_Datatype type = dtype == SECANT_F64 ? MPI_DOUBLE : MPI_FLOAT;
    const size_t element_size = dtype == SECANT_F64 ? sizeof(double) : sizeof(float);

    for (int64_t first = 0; first < count; first += MAX_PIECE_LENGTH) {
        const int64_t left = count - first;
        const int length = left < MAX_PIECE_LENGTH ? (int)left : MAX_PIECE_LENGTH;
        const int error = sum_piece((char *)data + (size_t)first * element_size, length, type);
        if (error) return error;
    }
    return 0;
}

static void leave(int exit_status) {
    if (exit_status != 0) MPI_Abort(MPI_COMM_WORLD, exit_status);
    MPI_Finalize();
}

int secant_mpi_join(sec_ranks *ranks) {
    *ranks = (sec_ranks){.sum = sum, .leave = leave};

    /* The process has many threads, but only the main one calls MPI. */
    int provided_level;
    int error = MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided_level);
    if (!error) error = MPI_Comm_rank(MPI_COMM_WORLD, &ranks->rank);
    if (!error) error = MPI_Comm_size(MPI_COMM_WORLD, &ranks->size);
    return error;
}
