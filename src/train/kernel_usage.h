/* Which kernels a trainer runs, and how long they take. The rows are about replica 0, since the others do the same.
 * The texts last as long as the trainer. */
#ifndef SEC_TRAIN_KERNEL_USAGE_H
#define SEC_TRAIN_KERNEL_USAGE_H

#include "train/trainer.h"

typedef struct {
    const char *op;
    const char *origin; /* the back end or the plug-in whose kernel serves it */
} sec_kernel_in_use;

/* Lists each kernel that the trainer's steps call, once, in a new array from the pool. */
int sec_trainer_kernels(sec_trainer *trainer, sec_pool *pool, sec_kernel_in_use **kernels, int *count);

/* Has every later call waited for and timed, and forgets the times so far. */
void sec_trainer_start_profile(sec_trainer *trainer);

/* Lets the calls overlap again, and keeps the times so far. */
void sec_trainer_stop_profile(sec_trainer *trainer);

typedef struct {
    const char *name;
    double seconds; /* of all its calls since the profile was last started */
} sec_device_time;

/* Fills in one for each of the trainer's devices. */
void sec_trainer_device_times(sec_trainer *trainer, sec_device_time *times);

/* The time of all nodes that have one name. The kernel is that of the earliest of them. */
typedef struct {
    const char *name;
    sec_kernel_in_use kernel;
    char devices[256]; /* of its nodes, with commas between */
    bool has_backward;
    double forward_seconds;
    double backward_seconds;
} sec_profile_row;

/* Gives the times since the profile was last started, in a new array from the pool. */
int sec_trainer_profile(sec_trainer *trainer, sec_pool *pool, sec_profile_row **rows, int *count);

#endif
