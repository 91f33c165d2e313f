/* The only code that links MPI. */
#include "train/state/ranks.h"

#include <mpi.h>

/* An all-reduce may round differently on each rank; a reduction and a broadcast cannot. */
static int sum(void *data, secant_dtype dtype, int64_t count) {
    enum { MOST = 1 << 28 };
    MPI_Datatype type = dtype == SECANT_F64 ? MPI_DOUBLE : MPI_FLOAT;
    int rank = 0, error = MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int64_t first = 0; !error && first < count; first += MOST) {
        void *part = (char *)data + first * (dtype == SECANT_F64 ? 8 : 4);
        const int length = (int)(count - first < MOST ? count - first : MOST);
        error = MPI_Reduce(rank ? part : MPI_IN_PLACE, rank ? NULL : part, length, type, MPI_SUM, 0, MPI_COMM_WORLD);
        if (!error) error = MPI_Bcast(part, length, type, 0, MPI_COMM_WORLD);
    }
    return error;
}

static void leave(int status) {
    if (status) MPI_Abort(MPI_COMM_WORLD, status);
    MPI_Finalize();
}

__attribute__((visibility("default"))) int secant_mpi_join(sec_ranks *ranks) {
    int provided;
    *ranks = (sec_ranks){.sum = sum, .leave = leave};
    return MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) || MPI_Comm_rank(MPI_COMM_WORLD, &ranks->rank) ||
           MPI_Comm_size(MPI_COMM_WORLD, &ranks->size);
}
