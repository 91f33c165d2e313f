/* A target is what `secant check` is asked to check, and it holds some kernels. The types here are plain data, which
 * goes between the command and its worker process. */
#ifndef SEC_RUN_CHECK_TARGET_H
#define SEC_RUN_CHECK_TARGET_H

#include "ops/signature.h"

#include <limits.h>

typedef enum {
    SEC_TARGET_BUILT_IN,   /* the kernels of a device */
    SEC_TARGET_PLUGIN,     /* the kernels of the shared library at `path` */
    SEC_TARGET_CHECKPOINT, /* the model in the file at `path` and its DNI modules, or else its imported layers */
    SEC_TARGET_OP,         /* the op that `path` names, with no kernel to run: for --op and --write-inputs */
    SEC_TARGET_OWN_OP      /* the same for the op of a kernel in the shared library at `path` */
} sec_target_kind;

/* One kernel of a target, and how to load it. What is not set is empty or 0. */
typedef struct {
    sec_target_kind kind;
    char path[PATH_MAX];
    int64_t kernel_index;
    char kernel_name[256]; /* for SEC_TARGET_OWN_OP, if the library has several */

    char device[32];
    bool is_emulated; /* the plug-in takes the CUDA runtime from the emulator under that device */
    int threads;
    bool has_bf16_products; /* the device is to offer its kernels for mixed precision */
    secant_dtype dtype;

    char inputs[PATH_MAX]; /* a file of tensors to use in place of generated values */
    char group[256];       /* where they are in that file */
    char attributes[1024]; /* from --attr, since the shapes in that file may depend on them */
    bool has_results;      /* the file also holds results, which are judged in place of a kernel's */

    char save[PATH_MAX]; /* the file for the tensors of a case that is to be saved */
} sec_target;

/* Returns whether loading a target runs the user's code. */
static inline bool sec_target_is_library(const sec_target *target) {
    return target->kind == SEC_TARGET_PLUGIN || target->kind == SEC_TARGET_OWN_OP;
}

/* Returns whether a target has just an op, and no kernel to run. */
static inline bool sec_target_is_op(const sec_target *target) {
    return target->kind == SEC_TARGET_OP || target->kind == SEC_TARGET_OWN_OP;
}

/* What loading has found out about a kernel. Much of it is known even if the kernel cannot be checked. */
typedef struct {
    bool exists; /* false past the target's last kernel, or if the target could not be read */
    char name[256];
    char op[SEC_NAME_SIZE]; /* empty for a kernel with a signature of its own */
    secant_dtype dtype;
    char limits[256];
    int64_t rows_left_out;             /* of a model's embedding */
    int64_t default_dim[SEC_MAX_DIMS]; /* the target's own choice for a dimension, which the user may change; or 0 */

    char device[32];
    char device_note[128]; /* what every result from that device must say */
    bool is_device_absent;
    bool is_device_emulated;
    bool is_device_gpu;

    /* For a target with results: whether the file has each output, or each input's gradient, in the signature's
     * order. */
    bool has_result[SEC_MAX_TENSORS];
    bool is_forward_only; /* its kernel has no backward pass, so no gradient is missed */
} sec_kernel_info;

#endif
