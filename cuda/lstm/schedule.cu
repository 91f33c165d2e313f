/* The schedule of one LSTM layer or a stack, after Appleyard, Kocisky and Blunsom (arXiv 1604.01946).
 *
 * Time is cut into spans. Each layer has two streams: one for the products with its input, a span at once, and one for
 * the recurrence. A layer starts a span as soon as the layer below has finished it, so the work moves through the
 * stack as a wavefront. Backward does the same from the top layer and the last span. Each of these optimisations is a
 * recipe_step, which the benchmark can turn off. */
#include "cuda/lstm/schedule.h"

#include "cuda/lstm/plan.h"
#include "cuda/replay.h"
#include "cuda/transpose.h"

namespace gpu {
namespace {

/* The most steps, over all layers, that are replayed. A longer graph would cost more to build than its launches do. */
enum { MAX_REPLAYED_STEPS = 4096 };

/* The kernel's state for one shape. */
struct lstm_graphs {
    graph_replay forward;
    graph_replay backward;

    /* Makes all the streams now, since that cannot be done during a capture. */
    explicit lstm_graphs(const secant_call *call) {
        const int streams = 1 + 2 * lstm_shape(call).layers;
        for (int number = 0; number < streams; number++) blas_stream_of(call, number);
    }
};

/* Returns how many of the 4H gate columns one product covers. */
template <class real> int64_t gate_columns_per_product(const lstm_plan<real> &plan) {
    return plan.uses(COMBINED_GATES) ? GATES * plan.H : plan.H;
}

/* z [rows,4H] = a [rows,K] weight [4H,K]^T */
template <class real>
void multiply_into_gates(const lstm_plan<real> &plan, const blas_stream &blas, const real *a, int64_t rows, int64_t K,
                         const real *weight, const real *weight_transposed, real *z) {
    const int64_t all_columns = GATES * plan.H;
    const int64_t columns = gate_columns_per_product(plan);

    for (int64_t first = 0; first < all_columns; first += columns) {
        const matrix_factor<real> b = plan.uses(TRANSPOSED_WEIGHTS) ? as_stored(weight_transposed + first, all_columns)
                                                                    : transposed(weight + first * K, K);
        multiply(blas, rows, columns, K, as_stored(a, K), b, z + first, all_columns, OVERWRITE);
    }
}

/* da [rows,K] = dz [rows,4H] weight [4H,K], or += */
template <class real>
void multiply_out_of_gates(const lstm_plan<real> &plan, const blas_stream &blas, const real *dz, int64_t rows,
                           int64_t K, const real *weight, real *da, write_mode mode) {
    const int64_t all_columns = GATES * plan.H;
    const int64_t columns = gate_columns_per_product(plan);

    for (int64_t first = 0; first < all_columns; first += columns) {
        multiply(blas, rows, K, columns, as_stored(dz + first, all_columns), as_stored(weight + first * K, K), da, K,
                 first == 0 ? mode : ACCUMULATE);
    }
}

/* Makes the streams of all layers wait for what the call's stream has been given so far. */
template <class real> void fork_streams(const lstm_plan<real> &plan) {
    for (int layer = 0; layer < plan.layers; layer++) {
        make_wait(plan.input_stream(layer), plan.main_stream());
        make_wait(plan.recurrent_stream(layer), plan.main_stream());
    }
}

/* Makes the call's stream wait for the streams of all layers. */
template <class real> void join_streams(const lstm_plan<real> &plan) {
    for (int layer = 0; layer < plan.layers; layer++) {
        make_wait(plan.main_stream(), plan.input_stream(layer));
        make_wait(plan.main_stream(), plan.recurrent_stream(layer));
    }
}

/* Calls visit(layer, span index) in the order in which forward enqueues them: a span in all layers at a time for the
 * wavefront, and otherwise a whole layer at a time. */
template <class real, class function> void for_each_span(const lstm_plan<real> &plan, const function &visit) {
    const int64_t spans = plan.span_count();
    if (plan.uses(WAVEFRONT)) {
        for (int64_t index = 0; index < spans; index++)
            for (int layer = 0; layer < plan.layers; layer++) visit(layer, index);
    } else {
        for (int layer = 0; layer < plan.layers; layer++)
            for (int64_t index = 0; index < spans; index++) visit(layer, index);
    }
}

/* Puts a layer's initial state in place, and transposes its weights. */
template <class real> void begin_layer_forward(const lstm_plan<real> &plan, int layer) {
    const layer_buffers<real> &own = plan.buffers[layer];
    const cudaStream_t recurrent = plan.recurrent_stream(layer).stream;

    const int64_t initial = plan.state_before(plan.time_of_step(0));
    copy_bytes(recurrent, own.h + initial, plan.in(layer, STATE_H), plan.state_bytes());
    copy_bytes(recurrent, own.c + initial, plan.in(layer, STATE_C), plan.state_bytes());

    if (plan.uses(TRANSPOSED_WEIGHTS)) {
        const cudaStream_t input = plan.input_stream(layer).stream;
        transpose(input, plan.in(layer, WEIGHT_IH), GATES * plan.H, plan.input_width(layer), own.weight_ih_transposed);
        transpose(recurrent, plan.in(layer, WEIGHT_HH), GATES * plan.H, plan.H, own.weight_hh_transposed);
    }
}

/* Enqueues the pointwise work of one step, after both of its products. Only the top layer writes y. */
template <class real> void pointwise_forward(const lstm_plan<real> &plan, int layer, const lstm_cell<real> &cell) {
    const cudaStream_t stream = plan.recurrent_stream(layer).stream;
    const real *recurrent_product = plan.buffers[layer].recurrent_product;
    const real *bias = plan.in(layer, BIAS);
    real *y = plan.is_top(layer) ? data_of<real>(plan.call->out[LSTM_Y]) + cell.time * plan.B * plan.H : nullptr;

    if (plan.uses(FUSED_POINTWISE)) {
        cell_forward<real>(stream, cell, recurrent_product, bias, y);
    } else {
        activate_unfused<real>(stream, cell, recurrent_product, bias);
        cell_forward<real>(stream, cell, nullptr, bias, y);
    }
}

template <class real> void span_forward(const lstm_plan<real> &plan, int layer, step_span span) {
    const layer_buffers<real> &own = plan.buffers[layer];
    const blas_stream &input = plan.input_stream(layer);
    const blas_stream &recurrent = plan.recurrent_stream(layer);
    const int64_t width = plan.input_width(layer);
    const int64_t first_row = plan.first_row_of(span);
    const int64_t rows = (span.end - span.first) * plan.B;

    /* Without the wavefront the whole layer below is enqueued already, so one wait serves all spans. */
    const bool must_wait_for_below = layer > 0 && (plan.uses(WAVEFRONT) || span.first == 0);
    if (must_wait_for_below) make_wait(input, plan.recurrent_stream(layer - 1));
    multiply_into_gates<real>(plan, input, plan.x(layer) + first_row * width, rows, width, plan.in(layer, WEIGHT_IH),
                              own.weight_ih_transposed, own.gates + first_row * GATES * plan.H);

    for (int64_t step = span.first; step < span.end; step++) {
        const lstm_cell<real> cell = plan.cell_at(layer, plan.time_of_step(step));
        multiply_into_gates<real>(plan, recurrent, cell.h_before, plan.B, plan.H, plan.in(layer, WEIGHT_HH),
                                  own.weight_hh_transposed, own.recurrent_product);

        /* The wait comes only now, so that the first recurrent product runs beside the input's. */
        if (step == span.first) make_wait(recurrent, input);
        pointwise_forward(plan, layer, cell);
    }
}

/* Copies a layer's final state to hn and cn. */
template <class real> void end_layer_forward(const lstm_plan<real> &plan, int layer) {
    const layer_buffers<real> &own = plan.buffers[layer];
    const cudaStream_t recurrent = plan.recurrent_stream(layer).stream;

    const int64_t last = plan.state_after(plan.time_of_step(plan.T - 1));
    copy_bytes(recurrent, plan.call->out[output_index(layer, STATE_H)].data, own.h + last, plan.state_bytes());
    copy_bytes(recurrent, plan.call->out[output_index(layer, STATE_C)].data, own.c + last, plan.state_bytes());
}

template <class real> void enqueue_forward(const lstm_plan<real> &plan) {
    fork_streams(plan);
    for (int layer = 0; layer < plan.layers; layer++) begin_layer_forward(plan, layer);
    for_each_span(plan, [&](int layer, int64_t index) { span_forward(plan, layer, plan.span_at(index)); });
    for (int layer = 0; layer < plan.layers; layer++) end_layer_forward(plan, layer);
    join_streams(plan);
}

/* While the steps run, the gradients of h0 and c0 carry dh and dc. They start as the gradients of hn and cn. */
template <class real> void begin_layer_backward(const lstm_plan<real> &plan, int layer) {
    const cudaStream_t recurrent = plan.recurrent_stream(layer).stream;
    for (layer_tensor state : {STATE_H, STATE_C}) {
        const void *final_gradient = plan.call->dout[output_index(layer, state)].data;
        copy_bytes(recurrent, plan.din(layer, state), final_gradient, plan.state_bytes());
    }
}

template <class real> void span_backward(const lstm_plan<real> &plan, int layer, step_span span) {
    const blas_stream &input = plan.input_stream(layer);
    const blas_stream &recurrent = plan.recurrent_stream(layer);
    real *dh = plan.din(layer, STATE_H);
    real *dc = plan.din(layer, STATE_C);

    /* Without the wavefront the whole layer above is enqueued already, so one wait serves all spans. */
    const bool must_wait_for_above = !plan.is_top(layer) && (plan.uses(WAVEFRONT) || span.end == plan.T);
    if (must_wait_for_above) make_wait(recurrent, plan.input_stream(layer + 1));

    for (int64_t step = span.end - 1; step >= span.first; step--) {
        const lstm_cell<real> cell = plan.cell_at(layer, plan.time_of_step(step));
        cell_backward<real>(recurrent.stream, cell, plan.dy(layer) + cell.time * plan.B * plan.H, dh, dc);

        /* The span's dz is complete here, so the product for dx can run beside the last recurrent one. */
        if (step == span.first) make_wait(input, recurrent);
        multiply_out_of_gates<real>(plan, recurrent, cell.gates, plan.B, plan.H, plan.in(layer, WEIGHT_HH), dh,
                                    ACCUMULATE);
    }

    const int64_t width = plan.input_width(layer);
    const int64_t first_row = plan.first_row_of(span);
    const int64_t rows = (span.end - span.first) * plan.B;
    const real *dz = plan.buffers[layer].gates + first_row * GATES * plan.H;
    multiply_out_of_gates<real>(plan, input, dz, rows, width, plan.in(layer, WEIGHT_IH),
                                plan.dx(layer) + first_row * width, OVERWRITE);
}

/* dweight_ih = dz^T x     dweight_hh = dz^T h     dbias = sum dz, each over all time at once */
template <class real> void end_layer_backward(const lstm_plan<real> &plan, int layer) {
    const int64_t H = plan.H;
    const int64_t width = plan.input_width(layer);
    const int64_t rows = plan.T * plan.B;
    const int64_t columns = GATES * H;
    const real *dz = plan.buffers[layer].gates;
    const real *h = plan.buffers[layer].h + plan.state_before(0);

    multiply(plan.input_stream(layer), columns, width, rows, transposed(dz, columns), as_stored(plan.x(layer), width),
             plan.din(layer, WEIGHT_IH), width, OVERWRITE);
    multiply(plan.recurrent_stream(layer), columns, H, rows, transposed(dz, columns), as_stored(h, H),
             plan.din(layer, WEIGHT_HH), H, OVERWRITE);
    sum_rows(plan.input_stream(layer).stream, dz, rows, columns, plan.din(layer, BIAS));
}

template <class real> void enqueue_backward(const lstm_plan<real> &plan) {
    fork_streams(plan);
    for (int layer = 0; layer < plan.layers; layer++) begin_layer_backward(plan, layer);
    for_each_span(plan, [&](int layers_from_top, int64_t spans_from_end) {
        span_backward(plan, plan.layers - 1 - layers_from_top, plan.span_at(plan.span_count() - 1 - spans_from_end));
    });
    for (int layer = 0; layer < plan.layers; layer++) end_layer_backward(plan, layer);
    join_streams(plan);
}

/* Enqueues a pass, through its graph if that is worth having. */
template <class real>
void run_pass(const secant_call *call, graph_replay &graph, void (*enqueue)(const lstm_plan<real> &)) {
    const lstm_plan<real> plan(call);
    if (plan.uses(GRAPH_REPLAY) && plan.T * plan.layers <= MAX_REPLAYED_STEPS)
        graph.run(call, [&] { enqueue(plan); });
    else
        enqueue(plan);
}

template <class real> void lstm_forward(const secant_call *call) {
    run_pass<real>(call, static_cast<lstm_graphs *>(call->state)->forward, enqueue_forward<real>);
}

template <class real> void lstm_backward(const secant_call *call) {
    run_pass<real>(call, static_cast<lstm_graphs *>(call->state)->backward, enqueue_backward<real>);
}

template <class real> size_t workspace_bytes(const secant_call *call) {
    return lstm_plan<real>(call).workspace_bytes;
}

template <class real> void list_kernels(kernel_list &list) {
    for (const char *op : LSTM_OPS) {
        secant_kernel &kernel = add_kernel<lstm_forward<real>, lstm_backward<real>>(list, op, dtype_of<real>);
        kernel.flags = SECANT_TF32;
        kernel.workspace = workspace_bytes<real>;
        attach_state<lstm_graphs>(kernel);
    }
}

} // namespace

void list_lstm_kernels(kernel_list &list) {
    list_kernels<float>(list);
    list_kernels<double>(list);
}

} // namespace gpu
