/* The processes of an MPI job. MPI is loaded only under its launcher, from a module that alone links it. */
#ifndef SEC_TRAIN_STATE_RANKS_H
#define SEC_TRAIN_STATE_RANKS_H

#include <secant/kernel.h>

typedef struct sec_ranks {
    int rank, size;
    /* Leaves the same bits on every rank: the sum of f32 or f64 host arrays. */
    int (*sum)(void *data, secant_dtype dtype, int64_t count);
    /* A status other than 0 ends the whole job with that status. */
    void (*leave)(int status);
} sec_ranks;

/* One rank with no functions, unless this process was started by mpirun or the like. */
int sec_ranks_join(sec_ranks *ranks);

/* The module's one symbol. */
int secant_mpi_join(sec_ranks *ranks);

#endif
