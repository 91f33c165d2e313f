/* One GRU layer, as in PyTorch and cuDNN. With a = weight_ih x + bias_ih and b = weight_hh h + bias_hh, each cut into
 * three blocks:
 *
 *     r = sigmoid(a0 + b0)   z = sigmoid(a1 + b1)   n = tanh(a2 + r b2)   h' = (1 - z) n + z h
 *
 * If `reverse` is set, a sequence runs from its last step to its first. */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
/* The vectors that each step saves for backward, each [H]. */
enum { GATE_R, GATE_Z, GATE_N, BLOCK_B2, H_BEFORE, SAVED_VECTORS };

/* The workspace holds scratch for one step, [2,3H], and then the saved vectors, [T,B,SAVED_VECTORS,H]. */
static size_t workspace_size(const secant_call *call) {
    const int64_t H = call->in[1].shape[1];
    const int64_t saved = secant_count(&call->out[0]) * SAVED_VECTORS;
    return (size_t)(6 * H + saved) * sizeof(real);
}

/* Returns the saved vectors of the step at `row` = t B + b, as [SAVED_VECTORS,H]. */
static real *saved_vectors(const secant_call *call, int64_t row) {
    const int64_t H = call->in[1].shape[1];
    real *workspace = call->workspace;
    return &workspace[6 * H + row * SAVED_VECTORS * H];
}

/* Advances h [H] through the step at `row` = t B + b. */
static void step_forward(const secant_call *call, int64_t row, real *h) {
    const int64_t I = call->in[0].shape[2];
    const int64_t H = call->in[1].shape[1];
    const real *x = call->in[0].data;         /* [T,B,I] */
    const real *weight_ih = call->in[2].data; /* [3H,I] */
    const real *weight_hh = call->in[3].data; /* [3H,H] */
    const real *bias_ih = call->in[4].data;   /* [3H] */
    const real *bias_hh = call->in[5].data;   /* [3H] */
    real *a = call->workspace;                /* [3H] */
    real *b = &a[3 * H];                      /* [3H] */
    real *saved = saved_vectors(call, row);

    for (int64_t k = 0; k < 3 * H; k++) {
        a[k] = dot(&weight_ih[k * I], &x[row * I], I) + bias_ih[k];
        b[k] = dot(&weight_hh[k * H], h, H) + bias_hh[k];
    }

    for (int64_t j = 0; j < H; j++) {
        const real r = sigmoid(a[j] + b[j]);
        const real z = sigmoid(a[H + j] + b[H + j]);
        const real n = may_round_near_one(tanh(a[2 * H + j] + r * b[2 * H + j]));

        saved[GATE_R * H + j] = r;
        saved[GATE_Z * H + j] = z;
        saved[GATE_N * H + j] = n;
        saved[BLOCK_B2 * H + j] = b[2 * H + j];
        saved[H_BEFORE * H + j] = h[j];

        h[j] = (1 - z) * n + z * h[j];
    }
}

static int forward(const secant_call *call) {
    const int64_t T = call->in[0].shape[0];
    const int64_t B = call->in[0].shape[1];
    const int64_t H = call->in[1].shape[1];
    const bool reverse = secant_attr(call, "reverse") != 0;
    const real *h0 = call->in[1].data; /* [B,H] */
    real *y = call->out[0].data;       /* [T,B,H] */
    real *hn = call->out[1].data;      /* [B,H] */

    copy(hn, h0, B * H);
    for (int64_t b = 0; b < B; b++) {
        for (int64_t step = 0; step < T; step++) {
            const int64_t t = reverse ? T - 1 - step : step;
            step_forward(call, t * B + b, &hn[b * H]);
            copy(&y[(t * B + b) * H], &hn[b * H], H);
        }
    }
    return 0;
}

/* Takes dh [H] from after the step at `row` to before it, and adds the step's terms to the other gradients. */
static void step_backward(const secant_call *call, int64_t row, real *dh) {
    const int64_t I = call->in[0].shape[2];
    const int64_t H = call->in[1].shape[1];
    const real *x = call->in[0].data;         /* [T,B,I] */
    const real *weight_ih = call->in[2].data; /* [3H,I] */
    const real *weight_hh = call->in[3].data; /* [3H,H] */
    const real *dy = call->dout[0].data;      /* [T,B,H] */
    real *dx = call->din[0].data;             /* [T,B,I] */
    real *dweight_ih = call->din[2].data;     /* [3H,I] */
    real *dweight_hh = call->din[3].data;     /* [3H,H] */
    real *dbias_ih = call->din[4].data;       /* [3H] */
    real *dbias_hh = call->din[5].data;       /* [3H] */
    real *da = call->workspace;               /* [3H] */
    real *db = &da[3 * H];                    /* [3H] */
    const real *saved = saved_vectors(call, row);

    /* Through the gates. */
    for (int64_t j = 0; j < H; j++) {
        const real r = saved[GATE_R * H + j];
        const real z = saved[GATE_Z * H + j];
        const real n = saved[GATE_N * H + j];
        const real dh_after = dh[j] + dy[row * H + j];

        da[2 * H + j] = may_round(dh_after * (1 - z) * (1 - n * n));
        da[H + j] = may_round(dh_after * (saved[H_BEFORE * H + j] - n) * z * (1 - z));
        da[j] = may_round(da[2 * H + j] * saved[BLOCK_B2 * H + j] * r * (1 - r));

        db[2 * H + j] = may_round(da[2 * H + j] * r);
        db[H + j] = da[H + j];
        db[j] = da[j];

        dh[j] = dh_after * z;
    }

    /* Through the two products. */
    for (int64_t k = 0; k < 3 * H; k++) {
        add_scaled(&dx[row * I], da[k], &weight_ih[k * I], I);
        add_scaled(dh, db[k], &weight_hh[k * H], H);
        add_scaled(&dweight_ih[k * I], da[k], &x[row * I], I);
        add_scaled(&dweight_hh[k * H], db[k], &saved[H_BEFORE * H], H);
        dbias_ih[k] += da[k];
        dbias_hh[k] += db[k];
    }
}

static int backward(const secant_call *call) {
    const int64_t T = call->in[0].shape[0];
    const int64_t B = call->in[0].shape[1];
    const int64_t H = call->in[1].shape[1];
    const bool reverse = secant_attr(call, "reverse") != 0;
    const real *dhn = call->dout[1].data; /* [B,H] */
    real *dh0 = call->din[1].data;        /* [B,H] */

    for (int input = 0; input < 6; input++) clear(&call->din[input]);

    copy(dh0, dhn, B * H);
    for (int64_t b = 0; b < B; b++) {
        for (int64_t step = T - 1; step >= 0; step--) {
            const int64_t t = reverse ? T - 1 - step : step;
            step_backward(call, t * B + b, &dh0[b * H]);
        }
    }
    return 0;
}

/* secant new: end copy */

OP(gru,
   "x[t,b,i], h0[b,h], weight_ih[3*h,i], weight_hh[3*h,h], bias_ih[3*h], bias_hh[3*h] -> y[t,b,h], hn[b,h]; "
   "reverse=0|1",
   .forward = forward, .backward = backward, .workspace = workspace_size, TRAITS(.is_recurrent = true));
