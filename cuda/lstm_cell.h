/* The pointwise work of one LSTM step, a thread to a unit of a sequence. src/ops/lstm.c has the equations. */
#ifndef SEC_CUDA_LSTM_CELL_H
#define SEC_CUDA_LSTM_CELL_H

#include "cuda/launch.h"

namespace gpu {

template <class real> struct cell {
    int64_t B, H, time;
    const int32_t *lengths; /* [B], or none */
    real *gates;            /* [B,4H]: the input product, then the gates, then their gradients */
    const real *h_before, *c_before;
    real *h_after, *c_after; /* each [B,H] */

    __device__ bool is_padding(int64_t i) const { return lengths && time >= lengths[i / H]; }
    __device__ int64_t gate_at(int64_t i, int q) const { return (i / H * 4 + q) * H + i % H; }
};

template <class real> __device__ real activate(int q, real z) { return q == 2 ? tanh(z) : sigmoid(z); }

/* What the fused step does in registers, as a launch for each operation. */
template <class real> void activate_apart(cudaStream_t stream, cell<real> s, const real *recurrent, const real *bias) {
    each(stream, s.B * 4 * s.H, [=] __device__(int64_t i) { s.gates[i] += recurrent[i]; });
    each(stream, s.B * 4 * s.H, [=] __device__(int64_t i) { s.gates[i] += bias[i % (4 * s.H)]; });
    for (int q = 0; q < 4; q++)
        each(stream, s.B * s.H,
             [=] __device__(int64_t i) { s.gates[s.gate_at(i, q)] = activate(q, s.gates[s.gate_at(i, q)]); });
}

/* `recurrent` is [B,4H], or none if the gates are activated already. `y` is [B,H], or none. */
template <class real>
void cell_forward(cudaStream_t stream, cell<real> s, const real *recurrent, const real *bias, real *y) {
    each(stream, s.B * s.H, [=] __device__(int64_t i) {
        const bool is_padding = s.is_padding(i);
        real gate[4], c = s.c_before[i], h;
        if (is_padding) {
            h = s.h_before[i];
        } else {
            for (int q = 0; q < 4; q++) {
                const int64_t at = s.gate_at(i, q);
                gate[q] = recurrent ? activate(q, s.gates[at] + recurrent[at] + bias[q * s.H + i % s.H]) : s.gates[at];
            }
            for (int q = 0; q < 4; q++) s.gates[s.gate_at(i, q)] = gate[q];
            c = gate[1] * c + gate[0] * gate[2];
            h = gate[3] * tanh(c);
        }
        s.c_after[i] = c;
        s.h_after[i] = h;
        if (y) y[i] = is_padding ? 0 : h;
    });
}

/* Takes dc to before the step, and leaves in dh only what passes through padding: the product adds the rest. */
template <class real> void cell_backward(cudaStream_t stream, cell<real> s, const real *dy, real *dh, real *dc) {
    each(stream, s.B * s.H, [=] __device__(int64_t n) {
        real *z = s.gates + s.gate_at(n, 0);
        const int64_t H = s.H;
        if (s.is_padding(n)) {
            z[0] = z[H] = z[2 * H] = z[3 * H] = 0;
            return;
        }
        const real i = z[0], f = z[H], g = z[2 * H], o = z[3 * H], tanh_c = tanh(s.c_after[n]), c = s.c_before[n];
        const real dh_after = dh[n] + dy[n], dc_after = dc[n] + dh_after * o * (1 - tanh_c * tanh_c);
        z[0] = dc_after * g * (i * (1 - i));
        z[H] = dc_after * c * (f * (1 - f));
        z[2 * H] = dc_after * i * (1 - g * g);
        z[3 * H] = dh_after * tanh_c * (o * (1 - o));
        dc[n] = dc_after * f;
        dh[n] = 0;
    });
}

enum { TILE = 32, TILE_LANES = 4 };

/* A tile goes through shared memory, so that both the reads and the writes run along rows. The spare column keeps a
 * warp's reads in different banks. */
template <class real> __global__ void transpose_tiles(const real *from, int64_t rows, int64_t columns, real *to) {
    __shared__ real tile[TILE][TILE + 1];
    const int64_t across = (columns + TILE - 1) / TILE, top = blockIdx.x / across * TILE,
                  left = blockIdx.x % across * TILE;
    const int64_t x = threadIdx.x;
    for (int64_t y = threadIdx.y; y < TILE && top + y < rows && left + x < columns; y += TILE_LANES)
        tile[y][x] = from[(top + y) * columns + left + x];
    __syncthreads();
    for (int64_t y = threadIdx.y; y < TILE && left + y < columns && top + x < rows; y += TILE_LANES)
        to[(left + y) * rows + top + x] = tile[x][y];
}

template <class real> void transpose(cudaStream_t stream, const real *from, int64_t rows, int64_t columns, real *to) {
    launch(transpose_tiles<real>, unsigned(parts_of(rows, TILE) * parts_of(columns, TILE)), dim3(TILE, TILE_LANES),
           stream, from, rows, columns, to);
}

} // namespace gpu

#endif
