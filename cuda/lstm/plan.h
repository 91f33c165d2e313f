/* Where one call of our own LSTM keeps its tensors, which streams it uses, and how it cuts time into spans. */
#ifndef SEC_CUDA_LSTM_PLAN_H
#define SEC_CUDA_LSTM_PLAN_H

#include "cuda/kernel_list.h"
#include "cuda/lstm/cell.h"
#include "cuda/memory.h"
#include "cuda/product.h"

namespace gpu {

/* More spans let the layers overlap sooner, and longer ones make better products. */
enum { SPANS_PER_LAYER = 4, MIN_SPAN_STEPS = 2 };

/* The steps from `first` up to `end`, numbered in the order in which forward takes them. */
struct step_span {
    int64_t first;
    int64_t end;
};

/* One layer's part of the workspace. */
template <class real> struct layer_buffers {
    real *gates;             /* [T,B,4H] */
    real *h;                 /* [T+1,B,H]: see state_before and state_after */
    real *c;                 /* [T+1,B,H]: the same */
    real *recurrent_product; /* [B,4H] */
    real *weight_ih_transposed;
    real *weight_hh_transposed;
    real *dy; /* [T,B,H]; the top layer has none, and reads the call's */
};

template <class real> struct lstm_plan : lstm_shape {
    const secant_call *call;
    layer_buffers<real> buffers[MAX_LSTM_LAYERS];
    size_t workspace_bytes;
    int64_t span_steps = 1;

    explicit lstm_plan(const secant_call *planned) : lstm_shape(planned), call(planned) {
        workspace_layout layout(call);
        for (int layer = 0; layer < layers; layer++) {
            layer_buffers<real> &own = buffers[layer];
            own.gates = layout.take<real>(T * B * GATES * H);
            own.h = layout.take<real>((T + 1) * B * H);
            own.c = layout.take<real>((T + 1) * B * H);
            own.recurrent_product = layout.take<real>(B * GATES * H);
            own.weight_ih_transposed = layout.take<real>(GATES * H * input_width(layer));
            own.weight_hh_transposed = layout.take<real>(GATES * H * H);
            own.dy = layout.take<real>(is_top(layer) ? 0 : T * B * H);
        }
        workspace_bytes = layout.bytes();

        if (uses(COMBINED_STEPS)) {
            const int64_t even_steps = divide_rounding_up(T, int64_t(SPANS_PER_LAYER) * layers);
            span_steps = SEC_MAX(even_steps, int64_t(MIN_SPAN_STEPS));
        }
    }

    bool uses(recipe_step step) const {
        return context_of(call).recipe >= step;
    }

    bool is_top(int layer) const {
        return layer == layers - 1;
    }

    const blas_stream &main_stream() const {
        return blas_stream_of(call, MAIN_STREAM);
    }

    /* Returns the stream of a layer's recurrence. */
    const blas_stream &recurrent_stream(int layer) const {
        return uses(WAVEFRONT) ? blas_stream_of(call, 1 + 2 * layer) : main_stream();
    }

    /* Returns the stream of the products with a layer's input. Without the wavefront, all layers share the first's. */
    const blas_stream &input_stream(int layer) const {
        if (!uses(SEPARATE_STREAMS)) return main_stream();
        const int owner = uses(WAVEFRONT) ? layer : 0;
        return blas_stream_of(call, 2 + 2 * owner);
    }

    int64_t span_count() const {
        return divide_rounding_up(T, span_steps);
    }

    step_span span_at(int64_t index) const {
        const int64_t first = index * span_steps;
        return {first, SEC_MIN(first + span_steps, T)};
    }

    /* Returns the time index t at which forward takes its step number `step`. */
    int64_t time_of_step(int64_t step) const {
        return reverse ? T - 1 - step : step;
    }

    /* Returns the first of a span's rows, in a tensor [T B,width]. */
    int64_t first_row_of(step_span span) const {
        return SEC_MIN(time_of_step(span.first), time_of_step(span.end - 1)) * B;
    }

    /* Returns the offset in h and c of the state [B,H] that the step at time t starts from. */
    int64_t state_before(int64_t t) const {
        return (t + reverse) * B * H;
    }

    /* Returns the offset in h and c of the state [B,H] that the step at time t leaves. */
    int64_t state_after(int64_t t) const {
        return (t + !reverse) * B * H;
    }

    size_t state_bytes() const {
        return size_t(B * H) * sizeof(real);
    }

    const real *in(int layer, layer_tensor tensor) const {
        return data_of<real>(call->in[input_index(layer, tensor)]);
    }

    real *din(int layer, layer_tensor tensor) const {
        return data_of<real>(call->din[input_index(layer, tensor)]);
    }

    /* Returns a layer's input, [T,B,input_width]: x, or the h of the layer below. */
    const real *x(int layer) const {
        return layer == 0 ? data_of<real>(call->in[LSTM_X]) : buffers[layer - 1].h + state_after(0);
    }

    /* Returns the gradient of a layer's input, [T,B,input_width]. */
    real *dx(int layer) const {
        return layer == 0 ? data_of<real>(call->din[LSTM_X]) : buffers[layer - 1].dy;
    }

    /* Returns the gradient of a layer's output, [T,B,H]. */
    const real *dy(int layer) const {
        return is_top(layer) ? data_of<real>(call->dout[LSTM_Y]) : buffers[layer].dy;
    }

    lstm_cell<real> cell_at(int layer, int64_t t) const {
        const layer_buffers<real> &own = buffers[layer];
        lstm_cell<real> cell = {};
        cell.B = B;
        cell.H = H;
        cell.time = t;
        cell.lengths = lengths_of(call);
        cell.gates = own.gates + t * B * GATES * H;
        cell.h_before = own.h + state_before(t);
        cell.c_before = own.c + state_before(t);
        cell.h_after = own.h + state_after(t);
        cell.c_after = own.c + state_after(t);
        return cell;
    }
};

} // namespace gpu

#endif
