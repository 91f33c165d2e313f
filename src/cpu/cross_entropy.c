/* The tuned softmax cross-entropy. With logits [N,V], targets [N] and mask [N]:
 *
 *     loss[n] = -mask[n] log softmax(logits[n,:])[targets[n]]
 *
 * The logits of a row whose mask is 0 are not read. */
#include "cpu/team.h"
#include "cpu/vector_math.h"

#include <math.h>

enum { IN_LOGITS, IN_TARGETS, IN_MASK };

enum {
    ROW_GRANULARITY = 16, /* threads divide the rows at multiples of this, so their losses share no cache line */
    CYCLES_PER_ROW = 100, /* in forward, for the logarithm and the sums across SIMD lanes */
    CYCLES_PER_LOGIT = 2, /* in forward */
};

/* What forward keeps in the workspace: softmax(logits)[n,v] = exponentials[n,v] inverse_sums[n]. */
typedef struct {
    real *exponentials; /* [N,V]: exp(logit - the row's largest) */
    real *inverse_sums; /* [N] */
} saved_softmax;

static size_t workspace(const secant_call *call) {
    const secant_tensor *logits = &call->in[IN_LOGITS];
    return bytes_of_reals(secant_count(logits) + logits->shape[0]);
}

static saved_softmax saved_softmax_of(const secant_call *call) {
    real *memory = call->workspace;
    return (saved_softmax){.exponentials = memory, .inverse_sums = memory + secant_count(&call->in[IN_LOGITS])};
}

static real largest_element(const real *x, int64_t count) {
    vec lane_largest = vec_broadcast(x[0]);
    for (int64_t i = 0; i < count; i += SIMD_LANES) {
        const vec next = vec_load(x + i, count - i);
        lane_largest = vec_select(vec_loaded_lanes(count - i) & (next > lane_largest), next, lane_largest);
    }

    real largest = lane_largest[0];
    for (int lane = 1; lane < SIMD_LANES; lane++) largest = SEC_MAX(lane_largest[lane], largest);
    return largest;
}

/* Sets exponentials[i] = exp(x[i] - largest), and returns their sum. */
static real exponentiate(real *exponentials, const real *x, int64_t count, real largest) {
    vec sums = vec_broadcast(0);
    for (int64_t i = 0; i < count; i += SIMD_LANES) {
        const int64_t remaining = count - i;
        const vec shifted = vec_load(x + i, remaining) - largest;
        const vec e = vec_exp_nonpositive(vec_select(vec_loaded_lanes(remaining), shifted, vec_broadcast(-INFINITY)));
        vec_store(exponentials + i, e, remaining);
        sums += e;
    }
    return vec_sum(sums);
}

static void forward_job(void *context, sec_team_member member) {
    const secant_call *call = context;
    const int64_t N = call->in[IN_LOGITS].shape[0];
    const int64_t V = call->in[IN_LOGITS].shape[1];
    const real *logits = call->in[IN_LOGITS].data;
    const int32_t *targets = call->in[IN_TARGETS].data;
    const real *mask = call->in[IN_MASK].data;
    real *loss = call->out[0].data;
    const saved_softmax saved = saved_softmax_of(call);

    const sec_index_range rows = sec_team_share(member, N, ROW_GRANULARITY);
    for (int64_t n = rows.begin; n < rows.end; n++) {
        if (mask[n] == 0) {
            loss[n] = 0;
            continue;
        }

        const real *row = logits + n * V;
        const real largest = largest_element(row, V);
        const real sum = exponentiate(saved.exponentials + n * V, row, V, largest);
        saved.inverse_sums[n] = 1 / sum;
        loss[n] = mask[n] * ((largest - row[targets[n]]) + (real)log((double)sum));
    }
}

/* dlogits[n,:] = dloss[n] mask[n] (softmax(logits[n,:]) - one_hot(targets[n])) */
static void backward_job(void *context, sec_team_member member) {
    const secant_call *call = context;
    const int64_t N = call->in[IN_LOGITS].shape[0];
    const int64_t V = call->in[IN_LOGITS].shape[1];
    const int32_t *targets = call->in[IN_TARGETS].data;
    const real *mask = call->in[IN_MASK].data;
    const real *dloss = call->dout[0].data;
    real *dlogits = call->din[IN_LOGITS].data;
    const saved_softmax saved = saved_softmax_of(call);

    const sec_index_range rows = sec_team_share(member, N, ROW_GRANULARITY);
    for (int64_t n = rows.begin; n < rows.end; n++) {
        real *drow = dlogits + n * V;
        if (mask[n] == 0) {
            memset(drow, 0, bytes_of_reals(V));
            continue;
        }

        const real *exponentials = saved.exponentials + n * V;
        const real weight = dloss[n] * mask[n];
        const real scale = weight * saved.inverse_sums[n];
        for (int64_t v = 0; v < V; v += SIMD_LANES)
            vec_store(drow + v, vec_load(exponentials + v, V - v) * scale, V - v);
        drow[targets[n]] -= weight;
    }
}

static int forward(const secant_call *call) {
    const int64_t N = call->in[IN_LOGITS].shape[0];
    const int64_t V = call->in[IN_LOGITS].shape[1];
    const double cycles = (double)N * (double)(CYCLES_PER_ROW + CYCLES_PER_LOGIT * V);
    sec_team_run(call->stream, cycles, forward_job, (void *)call);
    return 0;
}

static int backward(const secant_call *call) {
    const double cycles = (double)secant_count(&call->in[IN_LOGITS]);
    sec_team_run(call->stream, cycles, backward_job, (void *)call);
    return 0;
}

DEFINE_KERNEL(cross_entropy, .forward = forward, .backward = backward, .workspace = workspace);
