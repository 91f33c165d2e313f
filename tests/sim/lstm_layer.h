/* One layer of the stand-in for cuDNN's LSTM. Its sums are exact, but whatever a real one must keep in memory between
 * its kernels is rounded to the data type: the gates, the states, and the gradients of both. */
#ifndef SEC_SIM_LSTM_LAYER_H
#define SEC_SIM_LSTM_LAYER_H

#include <cmath>
#include <cstdint>
#include <vector>

extern "C" {
#include "core/dtype.h"
}

namespace sim {

/* cuDNN numbers the matrices of a layer: the four gates of weight_ih, and then those of weight_hh. Each has a bias. */
enum { GATE_I, GATE_F, GATE_G, GATE_O, GATES, MATRICES_PER_LAYER = 2 * GATES };

/* The inputs of a layer, and from Y on its outputs. */
enum { X, H0, C0, WEIGHT_IH, WEIGHT_HH, BIAS, Y, HN, CN, TENSORS };

class lstm_layer {
    using numbers = std::vector<double>;

    size_t B;
    size_t I;
    size_t H;
    std::vector<int32_t> lengths; /* [B] */
    secant_dtype dtype;

    /* For each row t B + b. */
    numbers gates;    /* [T B,4H], after their activations */
    numbers h_before; /* [T B,H] */
    numbers c_before; /* [T B,H] */
    numbers c_after;  /* [T B,H] */

    double stored(double x) const {
        sec_round(&x, dtype, 1);
        return x;
    }

    void step_forward(size_t row, double *h, double *c) {
        double *gate = &gates[row * GATES * H];
        for (size_t k = 0; k < GATES * H; k++) {
            double z = value[BIAS][k];
            for (size_t i = 0; i < I; i++) z += value[WEIGHT_IH][k * I + i] * value[X][row * I + i];
            for (size_t j = 0; j < H; j++) z += value[WEIGHT_HH][k * H + j] * h[j];
            gate[k] = k / H == GATE_G ? std::tanh(z) : 1 / (1 + std::exp(-z));
        }

        for (size_t j = 0; j < H; j++) {
            const double cell = gate[GATE_F * H + j] * c[j] + gate[GATE_I * H + j] * gate[GATE_G * H + j];
            h_before[row * H + j] = h[j];
            c_before[row * H + j] = c[j];
            h[j] = stored(gate[GATE_O * H + j] * std::tanh(cell));
            c[j] = stored(cell);
            c_after[row * H + j] = c[j];
            value[Y][row * H + j] = h[j];
        }
        sec_round(gate, dtype, int64_t(GATES * H));
    }

    /* Returns the gradient of the gates before their activations, and takes dc to before the step. */
    numbers through_gates(size_t row, const double *dh, double *dc) const {
        const double *gate = &gates[row * GATES * H];
        numbers dz(GATES * H);

        for (size_t j = 0; j < H; j++) {
            const double i = gate[GATE_I * H + j];
            const double f = gate[GATE_F * H + j];
            const double g = gate[GATE_G * H + j];
            const double o = gate[GATE_O * H + j];
            const double tanh_c = std::tanh(c_after[row * H + j]);
            const double dh_after = dh[j] + gradient[Y][row * H + j];
            const double dc_after = dc[j] + dh_after * o * (1 - tanh_c * tanh_c);

            dz[GATE_I * H + j] = stored(dc_after * g * i * (1 - i));
            dz[GATE_F * H + j] = stored(dc_after * c_before[row * H + j] * f * (1 - f));
            dz[GATE_G * H + j] = stored(dc_after * i * (1 - g * g));
            dz[GATE_O * H + j] = stored(dh_after * tanh_c * o * (1 - o));
            dc[j] = stored(dc_after * f);
        }
        return dz;
    }

    void step_backward(size_t row, double *dh, double *dc) {
        const numbers dz = through_gates(row, dh, dc);
        std::fill(dh, dh + H, 0);

        for (size_t k = 0; k < GATES * H; k++) {
            for (size_t i = 0; i < I; i++) {
                gradient[X][row * I + i] += dz[k] * value[WEIGHT_IH][k * I + i];
                gradient[WEIGHT_IH][k * I + i] += dz[k] * value[X][row * I + i];
            }
            for (size_t j = 0; j < H; j++) {
                dh[j] += dz[k] * value[WEIGHT_HH][k * H + j];
                gradient[WEIGHT_HH][k * H + j] += dz[k] * h_before[row * H + j];
            }
            gradient[BIAS][k] += dz[k];
        }

        sec_round(dh, dtype, int64_t(H));
        sec_round(&gradient[X][row * I], dtype, int64_t(I));
    }

  public:
    numbers value[TENSORS];
    numbers gradient[TENSORS];

    lstm_layer(size_t inputs, size_t hidden, const std::vector<int32_t> &sequence_lengths, secant_dtype type)
        : B(sequence_lengths.size()), I(inputs), H(hidden), lengths(sequence_lengths), dtype(type) {
        value[WEIGHT_IH].resize(GATES * H * I);
        value[WEIGHT_HH].resize(GATES * H * H);
        value[BIAS].resize(GATES * H);
    }

    /* Takes the inputs from `value`, and puts the outputs there. */
    void forward() {
        const size_t rows = value[X].size() / I;
        gates.resize(rows * GATES * H);
        for (numbers *of_row : {&h_before, &c_before, &c_after, &value[Y]}) of_row->assign(rows * H, 0);

        value[HN] = value[H0];
        value[CN] = value[C0];
        for (size_t b = 0; b < B; b++)
            for (size_t t = 0; t < size_t(lengths[b]); t++)
                step_forward(t * B + b, &value[HN][b * H], &value[CN][b * H]);
    }

    /* Takes the outputs' gradients from `gradient`, and puts those of the inputs there. */
    void backward() {
        for (int tensor : {X, WEIGHT_IH, WEIGHT_HH, BIAS}) gradient[tensor].assign(value[tensor].size(), 0);

        gradient[H0] = gradient[HN];
        gradient[C0] = gradient[CN];
        for (size_t b = 0; b < B; b++)
            for (size_t t = size_t(lengths[b]); t > 0; t--)
                step_backward((t - 1) * B + b, &gradient[H0][b * H], &gradient[C0][b * H]);
    }
};

} // namespace sim

#endif
