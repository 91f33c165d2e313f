/* One kernel of a target, loaded and ready to be checked. It lives in the process that runs the kernel. */
#ifndef SEC_RUN_CHECK_LOADED_TARGET_H
#define SEC_RUN_CHECK_LOADED_TARGET_H

#include "run/check/target.h"
#include "run/common/saved_tensors.h"
#include "train/checkpoint.h"
#include "train/model/model_kernel.h"
#include "verify/case/constraints.h"

typedef struct {
    sec_target target;
    sec_monitor *monitor;
    sec_kernel_info info;
    sec_device device;
    sec_subject subject;
    sec_constraints constraints; /* the dimensions and attributes that the target itself fixes */
    sec_arrays stored_results;   /* of a target that has results */
    sec_saving saving;           /* the context of the subject's `save` */

    /* These are for SEC_TARGET_CHECKPOINT. */
    sec_checkpoint checkpoint;
    sec_model_kernel model;
    sec_model_kernel native_reference;
    sec_model_kernel wide_reference;

    sec_pool pool;
} sec_loaded_target;

/* Loads a kernel. Past the target's last kernel it succeeds, and `info.exists` is false. Returns SEC_UNSUPPORTED for a
 * kernel that cannot run on the devices at hand, and SEC_DAMAGED for a checkpoint that does not match its checksums.
 * A loaded target must stay at its address, and must be closed even if opening it failed. */
int sec_loaded_target_open(sec_loaded_target *loaded, const sec_target *target, sec_monitor *monitor);

/* Releases a loaded target. Does nothing to one that is zeroed. */
void sec_loaded_target_close(sec_loaded_target *loaded);

#endif
