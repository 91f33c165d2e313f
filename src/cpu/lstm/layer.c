/* Lays out the tuned LSTM's workspace, and divides its recurrent steps among threads. */
#include "cpu/lstm/layer.h"

#include "cpu/distinct.h"
#include "device/backend.h"

enum {
    CACHED_WEIGHT_BYTES = 1 << 19, /* a weight_hh up to this size stays in one core's second-level cache */
    MIN_BATCH_ROWS_PER_THREAD = 4, /* with fewer, a tile makes too little use of the weights that it loads */
};

/* Takes room for `reals` elements from the workspace, in whole cache lines. The address is computed as an integer,
 * since the workspace is NULL while only its size is asked for. */
static void *take_workspace(lstm_layer *layer, int64_t reals) {
    const uintptr_t address = (uintptr_t)layer->call->workspace + layer->workspace_bytes;
    layer->workspace_bytes += (size_t)round_up(reals * (int64_t)sizeof(real), SEC_CACHE_LINE_BYTES);
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

lstm_layer lstm_layer_of(const secant_call *call) {
    const int64_t T = call->in[IN_X].shape[0];
    const int64_t B = call->in[IN_X].shape[1];
    const int64_t I = call->in[IN_X].shape[2];
    const int64_t H = call->in[IN_H0].shape[1];
    lstm_layer layer = {
        .call = call,
        .T = T,
        .B = B,
        .I = I,
        .H = H,
        .reverse = secant_attr(call, "reverse") != 0,
        .lengths = call->inputs > IN_LENGTHS ? call->in[IN_LENGTHS].data : NULL,
        .gate_stride = round_up(GATES * H, 32) + 16, /* an odd multiple of 16, so never a large power of two */
        .steps = {.begin = 0, .end = T},
        .has_whole_input = true,
    };

    layer.gates = take_workspace(&layer, T * B * layer.gate_stride);
    layer.h = take_workspace(&layer, (T + 1) * B * H);
    layer.c = take_workspace(&layer, (T + 1) * B * H);
    layer.tanh_c = take_workspace(&layer, T * B * H);
    if (FACTORS_PER_WORD > 1) layer.step_words = take_workspace(&layer, B * layer.gate_stride);

    /* An int32_t is no larger than a real. */
    layer.distinct_count = take_workspace(&layer, 1);
    layer.distinct_index = take_workspace(&layer, T * B);
    layer.distinct_x = take_workspace(&layer, distinct_row_limit(T * B) * I);
    layer.distinct_gates = take_workspace(&layer, distinct_row_limit(T * B) * layer.gate_stride);
    return layer;
}

static size_t panel_bytes(const lstm_layer *layer) {
    return bytes_of_reals(GATES * layer->H * round_up(layer->H, PANEL_WIDTH));
}

lstm_layer lstm_layer_of_span(const secant_call *call) {
    const sec_span_call *part = sec_span_call_of(call);
    lstm_layer layer = lstm_layer_of(call);
    layer.steps = (sec_index_range){.begin = part->span.first_step, .end = part->span.first_step + part->span.steps};
    layer.has_whole_input = part->has_whole_input;
    layer.panels = part->cache;
    layer.packed_weight_ih = layer.panels + panel_bytes(&layer) / sizeof(packed_row);
    return layer;
}

int lstm_take_panels(lstm_layer *layer) {
    layer->panels = sec_team_common_scratch(layer->call->stream, panel_bytes(layer));
    return layer->panels ? 0 : sec_kernel_code(SEC_FAILED);
}

size_t lstm_workspace_bytes(const secant_call *call) {
    return lstm_layer_of(call).workspace_bytes;
}

/* Both passes use the one cache. Forward packs the transpose of weight_ih into it, and backward packs weight_ih. */
size_t lstm_cache_bytes(const secant_call *call) {
    const lstm_layer layer = lstm_layer_of(call);
    const size_t for_forward = packed_factor_bytes(layer.I, GATES * layer.H);
    const size_t for_backward = packed_factor_bytes(GATES * layer.H, layer.I);
    return panel_bytes(&layer) + SEC_MAX(for_forward, for_backward);
}

/* Threads divide the batch, which needs no barrier between steps, as long as the weights fit each one's cache.
 * Otherwise they divide the panels, so that each keeps only its own weights warm. */
step_share lstm_step_share(const lstm_layer *layer, sec_team_member member, int64_t panels) {
    const bool weights_fit_cache = bytes_of_reals(GATES * layer->H * words_for(layer->H)) <= CACHED_WEIGHT_BYTES;
    const bool has_enough_batch_rows = layer->B >= (int64_t)MIN_BATCH_ROWS_PER_THREAD * member.threads;
    const bool has_too_few_panels = panels < member.threads;

    if (has_too_few_panels || (weights_fit_cache && has_enough_batch_rows)) {
        return (step_share){
            .batch_rows = sec_team_share(member, layer->B, 1),
            .panels = {.begin = 0, .end = panels},
            .needs_barrier_each_step = false,
        };
    }
    return (step_share){
        .batch_rows = {.begin = 0, .end = layer->B},
        .panels = sec_team_share(member, panels, 1),
        .needs_barrier_each_step = true,
    };
}

left_operand lstm_step_operand(const lstm_layer *layer, sec_team_member member, const step_share *share,
                               matrix_factor rows, int64_t depth) {
    if (FACTORS_PER_WORD == 1) return (left_operand){.data = rows.data, .row_stride = rows.stride, .depth_stride = 1};

    /* Where the threads divide the batch, these are the very rows that this one goes on to use. */
    const sec_index_range to_pack = sec_team_share(member, layer->B, 1);
    for (int64_t b = to_pack.begin; b < to_pack.end; b++)
        pack_row(layer->step_words + b * layer->gate_stride, rows.data + b * rows.stride, depth);
    if (share->needs_barrier_each_step) sec_team_barrier(member);

    return (left_operand){.data = layer->step_words, .row_stride = layer->gate_stride, .depth_stride = 1};
}

/* A batch row's step takes about 2 H / SIMD_LANES cycles for each hidden unit. The constants stand for the gate
 * arithmetic, which matters where H is small. */
double lstm_recurrence_cycles(const lstm_layer *layer) {
    const double row_steps = (double)rows_to_take(layer);
    return row_steps * (double)(layer->H + 64) * (double)(2 * layer->H + SIMD_LANES) / SIMD_LANES;
}
