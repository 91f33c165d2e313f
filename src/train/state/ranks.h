/* The processes of an MPI job, which MPI calls ranks. MPI is loaded only under its launcher, from a module that alone
 * links it. */
#ifndef SEC_TRAIN_STATE_RANKS_H
#define SEC_TRAIN_STATE_RANKS_H

#include <secant/kernel.h>

/* Outside an MPI job there is one rank, and the functions are NULL. */
typedef struct {
    int rank; /* of this process, from 0 */
    int size; /* the number of ranks */

    /* Sums a host array of f32 or f64 over all ranks, and leaves the same bits on each. Returns MPI's error code. */
    int (*sum)(void *data, secant_dtype dtype, int64_t count);

    /* Leaves the job. An exit status other than 0 ends all its ranks with that status. */
    void (*leave)(int exit_status);
} sec_ranks;

/* Joins the MPI job, if this process was started by mpirun or the like. Otherwise it gives the only rank. */
int sec_ranks_join(sec_ranks *ranks);

/* Replaces a host array of f32 or f64 by its sum over all ranks, each of which must make this call. */
int sec_ranks_sum(const sec_ranks *ranks, void *data, secant_dtype dtype, int64_t count);

#endif
