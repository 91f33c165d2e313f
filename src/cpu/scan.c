/* The tuned scan for values that are not finite:  largest = max_i |x[i]| over x [N], or NaN if x has one
 *
 * It compares the bits as integers. In that order magnitudes keep their own, infinity comes after them, and NaN after
 * that. */
#include "cpu/team.h"
#include "cpu/vector.h"

#include <stdatomic.h>

typedef struct {
    const real *x;
    int64_t count;
    _Atomic real_bits largest;
} scan_task;

/* *maximum = max(*maximum, value), where both are at least 0. */
static void raise_atomically(_Atomic real_bits *maximum, real_bits value) {
    real_bits seen = 0;
    while (seen < value)
        if (atomic_compare_exchange_weak(maximum, &seen, value)) return;
}

/* The plain loop is written for the compiler to vectorise. */
static void scan_job(void *context, sec_team_member member) {
    scan_task *task = context;
    const real *x = task->x;
    const real_bits magnitude_bits = ~vec_sign_bit()[0];

    const sec_index_range share = sec_team_share(member, task->count, SIMD_LANES);
    real_bits largest = 0;
    for (int64_t i = share.begin; i < share.end; i++) {
        real_bits bits;
        memcpy(&bits, &x[i], sizeof bits);
        largest = SEC_MAX(largest, bits & magnitude_bits);
    }
    raise_atomically(&task->largest, largest);
}

static int forward(const secant_call *call) {
    scan_task task = {.x = call->in[0].data, .count = call->in[0].shape[0]};
    const double cycles = (double)task.count;
    sec_team_run(call->stream, cycles, scan_job, &task);

    const real_bits largest = task.largest;
    memcpy(call->out[0].data, &largest, sizeof largest);
    return 0;
}

DEFINE_KERNEL(scan, .forward = forward, .flags = SECANT_PROPAGATES_NAN);
