/* The schedule of one LSTM layer or a stack, after Appleyard, Kocisky and Blunsom (arXiv 1604.01946).
 *
 * Time is cut into spans. Each layer has two lanes: one for the products with its input, a span at once, and one for
 * the recurrence. A layer starts a span as soon as the layer below has finished it, so the work moves through the
 * stack as a wavefront. Backward does the same from the top and the end. */
#include "cuda/kernels.h"
#include "cuda/lstm_cell.h"
#include "cuda/product.h"
#include "cuda/replay.h"

namespace gpu {
namespace {

/* A longer graph would cost more to build than its launches do. */
enum { MOST_REPLAYED_STEPS = 4096 };

struct replays {
    replay pass[2];
    explicit replays(const secant_call *c) {
        for (int k = 0; k <= 2 * lstm_shape(c).layers; k++) lane_of(c, k);
    }
};

template <class real> struct schedule : lstm_shape {
    struct layer {
        real *gates;              /* [T,B,4H] */
        real *h, *c;              /* [T+1,B,H]: the state before and after each step */
        real *recurrent;          /* [B,4H] */
        real *input_t, *hidden_t; /* the weights, transposed */
        real *dy;                 /* [T,B,H], below the top */
    } stack[MOST_LAYERS];
    const secant_call *call;
    size_t bytes;
    int64_t span;

    explicit schedule(const secant_call *c) : lstm_shape(c), call(c) {
        carver memory(c);
        for (int l = 0; l < layers; l++)
            stack[l] = {memory.take<real>(T * B * 4 * H),
                        memory.take<real>((T + 1) * B * H),
                        memory.take<real>((T + 1) * B * H),
                        memory.take<real>(B * 4 * H),
                        memory.take<real>(4 * H * width(l)),
                        memory.take<real>(4 * H * H),
                        memory.take<real>(l + 1 < layers ? T * B * H : 0)};
        bytes = memory.bytes;
        span = has(OVER_TIME) ? SEC_MAX(parts_of(T, int64_t(4) * layers), int64_t(2)) : 1;
    }

    bool has(step s) const { return context_of(call).recipe >= s; }
    const lane &main_lane() const { return lane_of(call, 0); }
    const lane &recurrent_lane(int l) const { return has(WAVEFRONT) ? lane_of(call, 1 + 2 * l) : main_lane(); }
    const lane &input_lane(int l) const { return lane_of(call, has(WAVEFRONT) ? 2 + 2 * l : has(STREAMS) ? 2 : 0); }

    real *in(int l, int which) const { return data<real>(call->in[input_at(l, which)]); }
    real *din(int l, int which) const { return data<real>(call->din[input_at(l, which)]); }
    size_t state_bytes() const { return size_t(B * H) * sizeof(real); }

    /* The time of the s-th step, and where the state before and after a time lies in h and c. */
    int64_t time_of(int64_t s) const { return reverse ? T - 1 - s : s; }
    int64_t before(int64_t t) const { return (t + reverse) * B * H; }
    int64_t after(int64_t t) const { return (t + !reverse) * B * H; }

    const real *x(int l) const { return l ? stack[l - 1].h + after(0) : data<real>(call->in[0]); }
    real *dx(int l) const { return l ? stack[l - 1].dy : data<real>(call->din[0]); }

    cell<real> cell_at(int l, int64_t t) const {
        const layer &s = stack[l];
        return {B,
                H,
                t,
                has_lengths ? data<int32_t>(call->in[6]) : nullptr,
                s.gates + t * B * 4 * H,
                s.h + before(t),
                s.c + before(t),
                s.h + after(t),
                s.c + after(t)};
    }

    /* z[rows,4H] = a[rows,K] weight^T */
    void to_gates(const lane &on, const real *a, int64_t rows, int64_t K, const real *weight, const real *weight_t,
                  real *z) const {
        const int64_t n = has(ONE_PRODUCT) ? 4 * H : H;
        for (int64_t first = 0; first < 4 * H; first += n) {
            const matrix<real> b = has(TRANSPOSED) ? matrix<real>{weight_t + first, 4 * H, false}
                                                   : matrix<real>{weight + first * K, K, true};
            multiply<real>(on, rows, n, K, {a, K, false}, b, z + first, 4 * H, false);
        }
    }

    /* da[rows,K] = dz[rows,4H] weight, or += */
    void from_gates(const lane &on, const real *dz, int64_t rows, int64_t K, const real *weight, real *da,
                    bool adds) const {
        const int64_t n = has(ONE_PRODUCT) ? 4 * H : H;
        for (int64_t first = 0; first < 4 * H; first += n)
            multiply<real>(on, rows, K, n, {dz + first, 4 * H, false}, {weight + first * K, K, false}, da, K,
                           adds || first);
    }

    void start_forward(int l) const {
        const cudaStream_t stream = recurrent_lane(l).stream;
        copy(stream, stack[l].h + before(time_of(0)), in(l, H0), state_bytes());
        copy(stream, stack[l].c + before(time_of(0)), in(l, C0), state_bytes());
        if (!has(TRANSPOSED)) return;
        transpose(input_lane(l).stream, in(l, WEIGHT_IH), 4 * H, width(l), stack[l].input_t);
        transpose(stream, in(l, WEIGHT_HH), 4 * H, H, stack[l].hidden_t);
    }

    /* The steps from `first` up to `end`. The first recurrent product goes on beside the input's. */
    void span_forward(int l, int64_t first, int64_t end) const {
        const layer &own = stack[l];
        const lane &input = input_lane(l), &recurrent = recurrent_lane(l);
        const int64_t row = SEC_MIN(time_of(first), time_of(end - 1)) * B;
        if (l && (has(WAVEFRONT) || first == 0)) follow(input, recurrent_lane(l - 1));
        to_gates(input, x(l) + row * width(l), (end - first) * B, width(l), in(l, WEIGHT_IH), own.input_t,
                 own.gates + row * 4 * H);
        for (int64_t s = first; s < end; s++) {
            const cell<real> at = cell_at(l, time_of(s));
            to_gates(recurrent, at.h_before, B, H, in(l, WEIGHT_HH), own.hidden_t, own.recurrent);
            if (s == first) follow(recurrent, input);
            if (!has(FUSED_POINTWISE)) activate_apart<real>(recurrent.stream, at, own.recurrent, in(l, BIAS));
            cell_forward<real>(recurrent.stream, at, has(FUSED_POINTWISE) ? own.recurrent : nullptr, in(l, BIAS),
                               l + 1 < layers ? nullptr : data<real>(call->out[0]) + at.time * B * H);
        }
    }

    void end_forward(int l) const {
        const cudaStream_t stream = recurrent_lane(l).stream;
        copy(stream, call->out[output_at(l, H0)].data, stack[l].h + after(time_of(T - 1)), state_bytes());
        copy(stream, call->out[output_at(l, C0)].data, stack[l].c + after(time_of(T - 1)), state_bytes());
    }

    /* The gradients of h0 and c0 hold what is on its way back. */
    void start_backward(int l) const {
        for (int part : {H0, C0})
            copy(recurrent_lane(l).stream, din(l, part), call->dout[output_at(l, part)].data, state_bytes());
    }

    void span_backward(int l, int64_t first, int64_t end) const {
        const lane &input = input_lane(l), &recurrent = recurrent_lane(l);
        const int64_t row = SEC_MIN(time_of(first), time_of(end - 1)) * B;
        const real *dy = l + 1 < layers ? stack[l].dy : data<real>(call->dout[0]);
        if (l + 1 < layers && (has(WAVEFRONT) || end == T)) follow(recurrent, input_lane(l + 1));
        for (int64_t s = end - 1; s >= first; s--) {
            const cell<real> at = cell_at(l, time_of(s));
            cell_backward(recurrent.stream, at, dy + at.time * B * H, din(l, H0), din(l, C0));
            if (s == first) follow(input, recurrent);
            from_gates(recurrent, at.gates, B, H, in(l, WEIGHT_HH), din(l, H0), true);
        }
        from_gates(input, stack[l].gates + row * 4 * H, (end - first) * B, width(l), in(l, WEIGHT_IH),
                   dx(l) + row * width(l), false);
    }

    /* Each weight's gradient is one product over all time. */
    void end_backward(int l) const {
        const matrix<real> dz_t = {stack[l].gates, 4 * H, true};
        multiply<real>(input_lane(l), 4 * H, width(l), T * B, dz_t, {x(l), width(l), false}, din(l, WEIGHT_IH),
                       width(l), false);
        multiply<real>(recurrent_lane(l), 4 * H, H, T * B, dz_t, {stack[l].h + before(0), H, false}, din(l, WEIGHT_HH),
                       H, false);
        sum_rows(input_lane(l).stream, stack[l].gates, T * B, 4 * H, din(l, BIAS));
    }

    /* The k-th layer and the j-th span in the order of a pass. */
    void visit(bool backward, int k, int64_t j) const {
        const int64_t first = (backward ? parts_of(T, span) - 1 - j : j) * span, end = SEC_MIN(first + span, T);
        backward ? span_backward(layers - 1 - k, first, end) : span_forward(k, first, end);
    }

    void enqueue(bool backward) const {
        const int64_t spans = parts_of(T, span);
        for (int l = 0; l < layers; l++) follow(input_lane(l), main_lane()), follow(recurrent_lane(l), main_lane());
        for (int l = 0; l < layers; l++) backward ? start_backward(l) : start_forward(l);
        for (int64_t n = 0; n < spans * layers; n++)
            has(WAVEFRONT) ? visit(backward, int(n % layers), n / layers) : visit(backward, int(n / spans), n % spans);
        for (int l = 0; l < layers; l++) backward ? end_backward(l) : end_forward(l);
        for (int l = 0; l < layers; l++) follow(main_lane(), input_lane(l)), follow(main_lane(), recurrent_lane(l));
    }
};

template <class real, bool backward> void run(const secant_call *c) {
    const schedule<real> s(c);
    if (!s.has(GRAPH) || s.T * s.layers > MOST_REPLAYED_STEPS) return s.enqueue(backward);
    static_cast<replays *>(c->state)->pass[backward].run(c, [&] { s.enqueue(backward); });
}

template <class real> void list_in(kernel_list &list) {
    for (const char *op : LSTM_OPS) {
        secant_kernel &kernel = add(list, op, dtype_of<real>, entry<run<real, false>>, entry<run<real, true>>);
        kernel.flags = SECANT_TF32;
        kernel.workspace = [](const secant_call *c) { return schedule<real>(c).bytes; };
        keep_state<replays>(kernel);
    }
}

} // namespace

void list_lstms(kernel_list &list) { list_in<float>(list), list_in<double>(list); }

} // namespace gpu
