/* Sums of device arrays over all replicas of all ranks. The part within a rank runs on the devices' transfer streams,
 * beside their computing. The part between ranks goes through the host. */
#ifndef SEC_TRAIN_STATE_ALLREDUCE_H
#define SEC_TRAIN_STATE_ALLREDUCE_H

#include "train/model/model.h"
#include "train/state/device_list.h"
#include "train/state/ranks.h"

/* One array of which each replica of this rank has its own copy. */
typedef struct {
    void *data[SEC_MAX_DEVICES]; /* by replica */
    int64_t count;               /* of elements */
} sec_replicated_array;

/* It starts with the fields up to `dtype` set, and the rest zero. */
typedef struct {
    const sec_ranks *ranks;
    sec_device *device; /* by replica */
    int replicas;
    secant_dtype dtype;

    /* The sums that still lack the part between ranks. A stage begins at most one for each role of parameter group. */
    sec_replicated_array pending[SEC_ROLES];
    int pending_count;
} sec_allreduce;

/* Returns whether the job has several replicas, so that there is anything to sum. */
bool sec_allreduce_is_needed(const sec_allreduce *allreduce);

/* Enqueues summing an array over this rank's replicas, after the kernels that have been enqueued so far. */
int sec_allreduce_begin(sec_allreduce *allreduce, const sec_replicated_array *array);

/* Adds the other ranks' parts to the sums that have begun. In an MPI job, it waits for those sums. */
int sec_allreduce_across_ranks(sec_allreduce *allreduce);

/* Completes the sums that have begun, so that the kernels that are enqueued from now on see them. */
int sec_allreduce_end(sec_allreduce *allreduce);

#endif
