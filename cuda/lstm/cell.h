/* The pointwise work of one LSTM step, with a thread for each hidden unit of each batch row.
 *
 * With z [B,4H] = x weight_ih^T + h weight_hh^T + bias, cut into four blocks:
 *
 *     i = sigmoid(z0)   f = sigmoid(z1)   g = tanh(z2)   o = sigmoid(z3)
 *     c' = f c + i g    h' = o tanh(c') */
#ifndef SEC_CUDA_LSTM_CELL_H
#define SEC_CUDA_LSTM_CELL_H

#include "cuda/launch.h"
#include "cuda/lstm/op.h"

namespace gpu {

/* One layer at one time. A `unit` is an index into a tensor [B,H]. */
template <class real> struct lstm_cell {
    int64_t B;
    int64_t H;
    int64_t time;
    const int32_t *lengths; /* [B], or NULL */
    real *gates;            /* [B,4H], rewritten in place: x weight_ih^T, then the gates, then in backward dz */
    const real *h_before;   /* [B,H], like the other states */
    const real *c_before;
    real *h_after;
    real *c_after;

    __device__ bool is_padding(int64_t unit) const {
        return lengths && time >= lengths[unit / H];
    }

    /* Returns the offset of one of a unit's gates in a tensor [B,4H]. */
    __device__ int64_t gate_offset(int64_t unit, int gate) const {
        return (unit / H * GATES + gate) * H + unit % H;
    }
};

template <class real> __device__ real activate(int gate, real z) {
    return gate == GATE_G ? tanh(z) : sigmoid(z);
}

/* Enqueues the computation of the gates with a launch for each operation, for recipes without FUSED_POINTWISE.
 * `recurrent_product` is h weight_hh^T, [B,4H]. */
template <class real>
void activate_unfused(cudaStream_t stream, lstm_cell<real> cell, const real *recurrent_product, const real *bias) {
    const int64_t gate_count = cell.B * GATES * cell.H;
    for_each_index(stream, gate_count, [=] __device__(int64_t i) { cell.gates[i] += recurrent_product[i]; });
    for_each_index(stream, gate_count, [=] __device__(int64_t i) { cell.gates[i] += bias[i % (GATES * cell.H)]; });

    for (int gate = 0; gate < GATES; gate++) {
        for_each_index(stream, cell.B * cell.H, [=] __device__(int64_t unit) {
            real &z = cell.gates[cell.gate_offset(unit, gate)];
            z = activate(gate, z);
        });
    }
}

/* Enqueues the step of the state, which stays as it is in padding. `recurrent_product` is h weight_hh^T, [B,4H], or
 * NULL if activate_unfused has made the gates already. y [B,H] gets h', or 0 in padding, unless it is NULL. */
template <class real>
void cell_forward(cudaStream_t stream, lstm_cell<real> cell, const real *recurrent_product, const real *bias, real *y) {
    for_each_index(stream, cell.B * cell.H, [=] __device__(int64_t unit) {
        const real c_before = cell.c_before[unit];
        if (cell.is_padding(unit)) {
            cell.h_after[unit] = cell.h_before[unit];
            cell.c_after[unit] = c_before;
            if (y) y[unit] = 0;
            return;
        }

        real gates[GATES];
        for (int gate = 0; gate < GATES; gate++) {
            const int64_t offset = cell.gate_offset(unit, gate);
            if (recurrent_product) {
                const real z = cell.gates[offset] + recurrent_product[offset] + bias[gate * cell.H + unit % cell.H];
                gates[gate] = activate(gate, z);
            } else {
                gates[gate] = cell.gates[offset];
            }
        }
        for (int gate = 0; gate < GATES; gate++) cell.gates[cell.gate_offset(unit, gate)] = gates[gate];

        const real c = gates[GATE_F] * c_before + gates[GATE_I] * gates[GATE_G];
        const real h = gates[GATE_O] * tanh(c);
        cell.c_after[unit] = c;
        cell.h_after[unit] = h;
        if (y) y[unit] = h;
    });
}

/* Enqueues the replacement of the gates by dz. dh and dc [B,H] come in as the gradients of the state after the step.
 * dc leaves as the gradient of c before it. dh keeps only what passes through padding, and the caller then adds
 * dz weight_hh. */
template <class real>
void cell_backward(cudaStream_t stream, lstm_cell<real> cell, const real *dy, real *dh, real *dc) {
    for_each_index(stream, cell.B * cell.H, [=] __device__(int64_t unit) {
        const int64_t H = cell.H;
        real *gates = cell.gates + cell.gate_offset(unit, 0);
        if (cell.is_padding(unit)) {
            for (int gate = 0; gate < GATES; gate++) gates[gate * H] = 0;
            return;
        }

        const real i = gates[GATE_I * H];
        const real f = gates[GATE_F * H];
        const real g = gates[GATE_G * H];
        const real o = gates[GATE_O * H];
        const real tanh_c = tanh(cell.c_after[unit]);
        const real c_before = cell.c_before[unit];

        const real dh_after = dh[unit] + dy[unit];
        const real dc_after = dc[unit] + dh_after * o * (1 - tanh_c * tanh_c);

        gates[GATE_I * H] = dc_after * g * (i * (1 - i));
        gates[GATE_F * H] = dc_after * c_before * (f * (1 - f));
        gates[GATE_G * H] = dc_after * i * (1 - g * g);
        gates[GATE_O * H] = dh_after * tanh_c * (o * (1 - o));
        dc[unit] = dc_after * f;
        dh[unit] = 0;
    });
}

} // namespace gpu

#endif
