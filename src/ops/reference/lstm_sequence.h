/* An LSTM over one sequence of a batch, which the ops lstm and lstm_lengths share. lstm.c has the equations. */
#ifndef SEC_OPS_REFERENCE_LSTM_SEQUENCE_H
#define SEC_OPS_REFERENCE_LSTM_SEQUENCE_H

#include "ops/reference/helpers.h"

/* Returns the sum of the magnitudes of the products in z[k], in the step at `row` = t B + b. */
static inline real magnitude_of_products(const secant_call *call, int64_t row, const real *h, int64_t k) {
    const int64_t I = call->in[0].shape[2];
    const int64_t H = call->in[1].shape[1];
    const real *x = call->in[0].data;         /* [T,B,I] */
    const real *weight_ih = call->in[3].data; /* [4H,I] */
    const real *weight_hh = call->in[4].data; /* [4H,H] */
    return magnitude_of_dot(&weight_ih[k * I], &x[row * I], I) + magnitude_of_dot(&weight_hh[k * H], h, H);
}

/* secant new: begin copy */
/* The vectors that each step saves for backward, each [H]. */
enum { GATE_I, GATE_F, GATE_G, GATE_O, H_BEFORE, C_BEFORE, TANH_C, SAVED_VECTORS };

/* The workspace holds scratch for one step, [4H], and then the saved vectors, [T,B,SAVED_VECTORS,H]. */
static inline size_t workspace_size(const secant_call *call) {
    const int64_t H = call->in[1].shape[1];
    const int64_t saved = secant_count(&call->out[0]) * SAVED_VECTORS;
    return (size_t)(4 * H + saved) * sizeof(real);
}

/* Returns the saved vectors of the step at `row` = t B + b, as [SAVED_VECTORS,H]. */
static inline real *saved_vectors(const secant_call *call, int64_t row) {
    const int64_t H = call->in[1].shape[1];
    real *workspace = call->workspace;
    return &workspace[4 * H + row * SAVED_VECTORS * H];
}

/* Advances h [H] and c [H] through the step at `row` = t B + b. */
static inline void step_forward(const secant_call *call, int64_t row, real *h, real *c) {
    const int64_t I = call->in[0].shape[2];
    const int64_t H = call->in[1].shape[1];
    const real *x = call->in[0].data;         /* [T,B,I] */
    const real *weight_ih = call->in[3].data; /* [4H,I] */
    const real *weight_hh = call->in[4].data; /* [4H,H] */
    const real *bias = call->in[5].data;      /* [4H] */
    real *z = call->workspace;                /* [4H] */
    real *saved = saved_vectors(call, row);

    copy(&saved[H_BEFORE * H], h, H);
    copy(&saved[C_BEFORE * H], c, H);

    for (int64_t k = 0; k < 4 * H; k++) {
        const real sum = dot(&weight_ih[k * I], &x[row * I], I) + dot(&weight_hh[k * H], h, H) + bias[k];
        z[k] = may_round_gate_sum(sum, magnitude_of_products(call, row, h, k));
    }

    for (int64_t j = 0; j < H; j++) {
        const real i = sigmoid(z[j]);
        const real f = sigmoid(z[H + j]);
        const real g = may_round_near_one(tanh(z[2 * H + j]));
        const real o = sigmoid(z[3 * H + j]);

        c[j] = f * c[j] + i * g;
        const real tanh_c = may_round_near_one(tanh(c[j]));
        h[j] = o * tanh_c;

        saved[GATE_I * H + j] = i;
        saved[GATE_F * H + j] = f;
        saved[GATE_G * H + j] = g;
        saved[GATE_O * H + j] = o;
        saved[TANH_C * H + j] = tanh_c;
    }
}

/* Runs sequence b over the steps below `length`, and writes its rows of y, hn and cn. */
static inline void sequence_forward(const secant_call *call, int64_t b, int64_t length) {
    const int64_t B = call->in[0].shape[1];
    const int64_t H = call->in[1].shape[1];
    const bool reverse = secant_attr(call, "reverse") != 0;
    const real *h0 = call->in[1].data; /* [B,H] */
    const real *c0 = call->in[2].data; /* [B,H] */
    real *y = call->out[0].data;       /* [T,B,H] */
    real *hn = call->out[1].data;      /* [B,H] */
    real *cn = call->out[2].data;      /* [B,H] */

    copy(&hn[b * H], &h0[b * H], H);
    copy(&cn[b * H], &c0[b * H], H);

    for (int64_t step = 0; step < length; step++) {
        const int64_t t = reverse ? length - 1 - step : step;
        step_forward(call, t * B + b, &hn[b * H], &cn[b * H]);
        copy(&y[(t * B + b) * H], &hn[b * H], H);
    }
}

/* Takes dh [H] and dc [H] from after the step at `row` to before it, and adds the step's terms to the other
 * gradients. */
static inline void step_backward(const secant_call *call, int64_t row, real *dh, real *dc) {
    const int64_t I = call->in[0].shape[2];
    const int64_t H = call->in[1].shape[1];
    const real *x = call->in[0].data;         /* [T,B,I] */
    const real *weight_ih = call->in[3].data; /* [4H,I] */
    const real *weight_hh = call->in[4].data; /* [4H,H] */
    const real *dy = call->dout[0].data;      /* [T,B,H] */
    real *dx = call->din[0].data;             /* [T,B,I] */
    real *dweight_ih = call->din[3].data;     /* [4H,I] */
    real *dweight_hh = call->din[4].data;     /* [4H,H] */
    real *dbias = call->din[5].data;          /* [4H] */
    real *dz = call->workspace;               /* [4H] */
    const real *saved = saved_vectors(call, row);

    /* Through the gates. */
    for (int64_t j = 0; j < H; j++) {
        const real i = saved[GATE_I * H + j];
        const real f = saved[GATE_F * H + j];
        const real g = saved[GATE_G * H + j];
        const real o = saved[GATE_O * H + j];
        const real tanh_c = saved[TANH_C * H + j];

        const real dh_after = dh[j] + dy[row * H + j];
        const real dc_after = dc[j] + dh_after * o * (1 - tanh_c * tanh_c);

        dz[j] = may_round(dc_after * g * i * (1 - i));
        dz[H + j] = may_round(dc_after * saved[C_BEFORE * H + j] * f * (1 - f));
        dz[2 * H + j] = may_round(dc_after * i * (1 - g * g));
        dz[3 * H + j] = may_round(dh_after * tanh_c * o * (1 - o));
        dc[j] = dc_after * f;
        dh[j] = 0;
    }

    /* Through the two products. */
    for (int64_t k = 0; k < 4 * H; k++) {
        add_scaled(&dx[row * I], dz[k], &weight_ih[k * I], I);
        add_scaled(dh, dz[k], &weight_hh[k * H], H);
        add_scaled(&dweight_ih[k * I], dz[k], &x[row * I], I);
        add_scaled(&dweight_hh[k * H], dz[k], &saved[H_BEFORE * H], H);
        dbias[k] += dz[k];
    }
}

/* Runs sequence b backward over the steps below `length`. Writes its rows of dh0 and dc0, and adds to the other
 * gradients. */
static inline void sequence_backward(const secant_call *call, int64_t b, int64_t length) {
    const int64_t B = call->in[0].shape[1];
    const int64_t H = call->in[1].shape[1];
    const bool reverse = secant_attr(call, "reverse") != 0;
    const real *dhn = call->dout[1].data; /* [B,H] */
    const real *dcn = call->dout[2].data; /* [B,H] */
    real *dh0 = call->din[1].data;        /* [B,H] */
    real *dc0 = call->din[2].data;        /* [B,H] */

    copy(&dh0[b * H], &dhn[b * H], H);
    copy(&dc0[b * H], &dcn[b * H], H);

    for (int64_t step = length - 1; step >= 0; step--) {
        const int64_t t = reverse ? length - 1 - step : step;
        step_backward(call, t * B + b, &dh0[b * H], &dc0[b * H]);
    }
}

/* secant new: end copy */

#endif
