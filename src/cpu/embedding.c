/* The tuned embedding. */
#include "cpu/vector.h"

static void gather(void *context, sec_member member) {
    const secant_call *c = context;
    const int64_t E = c->out[0].shape[1];
    const int32_t *ids = c->in[0].data;
    const sec_range rows = sec_share_of(member, c->out[0].shape[0], 1);
    for (int64_t n = rows.begin; n < rows.end; n++)
        memcpy((real *)c->out[0].data + n * E, (const real *)c->in[1].data + ids[n] * E, (size_t)E * sizeof(real));
}

/* Each thread owns some rows of the table, so the sums need no lock and keep their order. */
static void scatter(void *context, sec_member member) {
    const secant_call *c = context;
    const int64_t E = c->out[0].shape[1];
    const int32_t *ids = c->in[0].data;
    const sec_range own = sec_share_of(member, c->in[1].shape[0], 1);
    real *dweight = c->din[1].data;
    memset(dweight + own.begin * E, 0, (size_t)((own.end - own.begin) * E) * sizeof(real));
    for (int64_t n = 0; n < c->out[0].shape[0]; n++) {
        if (ids[n] < own.begin || ids[n] >= own.end) continue;
        const real *dy = (const real *)c->dout[0].data + n * E;
        real *row = dweight + ids[n] * E;
        for (int64_t e = 0; e < E; e += LANES) store(row + e, load(row + e, E - e) + load(dy + e, E - e), E - e);
    }
}

static int forward(const secant_call *c) {
    sec_team_run(c->stream, (double)secant_count(&c->out[0]) / 2, gather, (void *)c);
    return 0;
}

static int backward(const secant_call *c) {
    sec_team_run(c->stream, (double)secant_count(&c->out[0]) / 2, scatter, (void *)c);
    return 0;
}

KERNEL(embedding, .forward = forward, .backward = backward);
