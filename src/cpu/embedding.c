/* The tuned embedding:  y[n,:] = weight[ids[n],:], with ids [N], weight [V,E] and y [N,E] */
#include "cpu/team.h"
#include "cpu/vector.h"

enum { IN_IDS, IN_WEIGHT };

static void forward_job(void *context, sec_team_member member) {
    const secant_call *call = context;
    const int64_t N = call->out[0].shape[0];
    const int64_t E = call->out[0].shape[1];
    const int32_t *ids = call->in[IN_IDS].data;
    const real *weight = call->in[IN_WEIGHT].data;
    real *y = call->out[0].data;

    const sec_index_range rows = sec_team_share(member, N, 1);
    for (int64_t n = rows.begin; n < rows.end; n++) memcpy(y + n * E, weight + ids[n] * E, bytes_of_reals(E));
}

/* dweight[v,:] = the sum of dy[n,:] over the n with ids[n] = v
 *
 * Each thread owns some rows of dweight, so the sums need no lock and keep their order. */
static void backward_job(void *context, sec_team_member member) {
    const secant_call *call = context;
    const int64_t N = call->out[0].shape[0];
    const int64_t E = call->out[0].shape[1];
    const int64_t V = call->in[IN_WEIGHT].shape[0];
    const int32_t *ids = call->in[IN_IDS].data;
    const real *dy = call->dout[0].data;
    real *dweight = call->din[IN_WEIGHT].data;

    const sec_index_range owned = sec_team_share(member, V, 1);
    memset(dweight + owned.begin * E, 0, bytes_of_reals((owned.end - owned.begin) * E));

    for (int64_t n = 0; n < N; n++)
        if (ids[n] >= owned.begin && ids[n] < owned.end) add_elements(dweight + ids[n] * E, dy + n * E, E);
}

static double estimated_cycles(const secant_call *call) {
    return (double)secant_count(&call->out[0]) / 2;
}

static int forward(const secant_call *call) {
    sec_team_run(call->stream, estimated_cycles(call), forward_job, (void *)call);
    return 0;
}

static int backward(const secant_call *call) {
    sec_team_run(call->stream, estimated_cycles(call), backward_job, (void *)call);
    return 0;
}

DEFINE_KERNEL(embedding, .forward = forward, .backward = backward);
