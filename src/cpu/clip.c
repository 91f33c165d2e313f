/* The tuned clipping of a gradient [N] by its norm, in place:
 *
 *     norm = sqrt(sum_i grad[i]^2)
 *     grad *= limit / norm, if limit > 0 and norm > limit */
#include "cpu/team.h"
#include "cpu/vector.h"

#include <math.h>

enum { OUT_GRAD, OUT_NORM };

enum {
    SLICES = 64,                   /* the norm is summed in so many slices, so it does not depend on the threads */
    CHUNK_LENGTH = 64 * SIMD_LANES /* so many squares are summed in `real` before they join a total in double */
};

typedef struct {
    const secant_call *call;
    double slice_squares[SLICES];
} clip_task;

static double sum_of_squares(const real *x, int64_t count) {
    double total = 0;
    for (int64_t first = 0; first < count; first += CHUNK_LENGTH) {
        const int64_t end = SEC_MIN(first + CHUNK_LENGTH, count);
        vec sums = vec_broadcast(0);
        for (int64_t i = first; i < end; i += SIMD_LANES) {
            const vec elements = vec_load(x + i, count - i);
            sums += elements * elements;
        }
        total += (double)vec_sum(sums);
    }
    if (!isinf(total)) return total;

    /* An exploded f32 gradient, which is what clipping is for, still has a norm in double. */
    total = 0;
    for (int64_t i = 0; i < count; i++) total += (double)x[i] * (double)x[i];
    return total;
}

/* Returns the norm of grad [N]. All members call it together, and each sums some of the slices. */
static double norm_by_team(sec_team_member member, const real *grad, int64_t N, double slice_squares[SLICES]) {
    const sec_index_range slices = sec_team_share(member, SLICES, 1);
    for (int64_t slice = slices.begin; slice < slices.end; slice++) {
        const sec_index_range elements = sec_split_range(N, SIMD_LANES, (int)slice, SLICES);
        slice_squares[slice] = sum_of_squares(grad + elements.begin, elements.end - elements.begin);
    }
    sec_team_barrier(member);

    double total = 0;
    for (int slice = 0; slice < SLICES; slice++) total += slice_squares[slice];
    return sqrt(total);
}

static void clip_job(void *context, sec_team_member member) {
    clip_task *task = context;
    const secant_call *call = task->call;
    const int64_t N = call->in[0].shape[0];
    const double limit = secant_attr(call, "limit");
    real *grad = call->out[OUT_GRAD].data;
    real *reported_norm = call->out[OUT_NORM].data;

    const double norm = norm_by_team(member, grad, N, task->slice_squares);
    if (member.thread_index == 0) *reported_norm = (real)norm;

    if (limit > 0 && norm > limit) {
        const real scale = (real)(limit / norm);
        const sec_index_range share = sec_team_share(member, N, SIMD_LANES);
        for (int64_t i = share.begin; i < share.end; i++) grad[i] *= scale;
    }
}

static int forward(const secant_call *call) {
    clip_task task = {.call = call};
    const double cycles = (double)call->in[0].shape[0];
    sec_team_run(call->stream, cycles, clip_job, &task);
    return 0;
}

DEFINE_KERNEL(clip, .forward = forward);
