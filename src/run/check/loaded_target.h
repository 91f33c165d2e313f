/* One kernel of a check's target, loaded and ready to be judged. It lives in the process that runs the kernel. */
#ifndef SEC_RUN_CHECK_LOADED_TARGET_H
#define SEC_RUN_CHECK_LOADED_TARGET_H

#include "run/common/saved_tensors.h"
#include "train/checkpoint.h"
#include "train/model/model_kernel.h"
#include "verify/case/sweep.h"

#include <limits.h>

typedef enum {
    SEC_BUILT_IN, /* the kernels of a device */
    SEC_PLUG_IN,
    SEC_MODEL,  /* a checkpoint's */
    SEC_BARE_OP /* the op named by `path`, with no kernel to run */
} sec_target_kind;

/* Plain data, which a worker gets. Texts that are not set are empty, and `dtype` 0. */
typedef struct {
    sec_target_kind kind;
    int64_t index; /* of the kernel */
    secant_dtype dtype;
    int threads;
    bool has_results; /* `inputs` also holds the results to judge */
    char device[32], group[256] /* where in `inputs` */, path[PATH_MAX], inputs[PATH_MAX], save[PATH_MAX];
} sec_target;

/* What is known of a kernel even if it cannot be checked. */
typedef struct {
    bool exists;
    secant_dtype dtype;
    char name[256], op[SEC_NAME_SIZE], device[32], note[128], limits[256];
    int64_t usual_dim[SEC_MAX_DIMS]; /* the target's own choice for a dimension, which the user may change; or 0 */
} sec_label;

typedef struct {
    sec_saving saving;
    sec_target target;
    sec_label label;
    sec_device device;
    sec_subject subject;
    sec_constraints plan; /* the dimensions and attributes that the target itself fixes */
    sec_arrays results;
    sec_checkpoint checkpoint;
    sec_model_kernel whole[3]; /* the model, and its plain and exact references */
    sec_pool pool;
} sec_fixture;

/* Succeeds with no `label.exists` past the target's last kernel. SEC_UNSUPPORTED if the kernel's device is absent,
 * SEC_DAMAGED if a checkpoint is. A fixture must stay at its address, and is closed even if opening it failed. */
int sec_fixture_open(sec_fixture *fixture, const sec_target *target);
void sec_fixture_close(sec_fixture *fixture);

/* saved.c: files of tensors that are named as in the signature. The first finds the narrowest float type there. */
int sec_saved_dtype(const sec_target *target, const sec_signature *signature, secant_dtype *dtype);
int sec_saved_load(sec_fixture *fixture);

#endif
