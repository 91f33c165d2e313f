/* The forward pass of the tuned LSTM. lstm.c has the equations.
 *
 * A cell here is SIMD_LANES hidden units, from unit j on, of batch row b at time t. A panel holds the weights of all
 * four gates for one vector of units, so each row of a tile is just what one cell needs. */
#include "cpu/lstm/forward.h"

#include "cpu/distinct.h"
#include "cpu/lstm/layer.h"
#include "cpu/product.h"
#include "cpu/vector_math.h"

_Static_assert((int)PANEL_VECTORS == (int)GATES, "a panel's row has one vector for each gate");

/* Returns the panel, [H,PANEL_WIDTH], that serves the hidden units from `panel` SIMD_LANES on. */
static packed_row *panel_at(const lstm_layer *layer, int64_t panel) {
    return layer->panels + panel * words_for(layer->H);
}

/* Packs a panel, such that its row k holds the weights of its units' four gates for h[k]. */
static void pack_weights(const lstm_layer *layer, int64_t panel) {
    const int64_t H = layer->H;
    const int64_t j = panel * SIMD_LANES;
    const real *weight_hh = layer->call->in[IN_WEIGHT_HH].data;

    for (int gate = 0; gate < GATES; gate++)
        pack_transposed(panel_at(layer, panel), gate, weight_hh + (gate * H + j) * H, H, H, H - j);
}

/* Returns x[t,b,:] weight_ih^T, [4H], which run_forward has computed. */
ALWAYS_INLINE const real *input_product_at(const lstm_layer *layer, int64_t t, int64_t b) {
    if (*layer->distinct_count == 0) return gates_at(layer, t, b);
    return layer->distinct_gates + layer->distinct_index[t * layer->B + b] * layer->gate_stride;
}

/* Lists what the cells of a tile will write and read. */
ALWAYS_INLINE void list_lines_of_cells(prefetch_list *list, const lstm_layer *layer, int64_t t,
                                       sec_index_range batch_rows, int64_t j) {
    const int64_t H = layer->H;
    const real *y = layer->call->out[OUT_Y].data;
    start_prefetch_list(list);

    for (int64_t b = batch_rows.begin; b < batch_rows.end; b++) {
#pragma GCC unroll 4
        for (int gate = 0; gate < GATES; gate++)
            add_lines_to_write(list, gates_at(layer, t, b) + gate * H + j, SIMD_LANES);
        add_lines_to_write(list, layer->tanh_c + output_offset(layer, t, b, j), SIMD_LANES);
        add_lines_to_write(list, layer->c + state_after(layer, t) + b * H + j, SIMD_LANES);
        add_lines_to_write(list, layer->h + state_after(layer, t) + b * H + j, SIMD_LANES);
        add_lines_to_write(list, y + output_offset(layer, t, b, j), SIMD_LANES);
    }

    for (int64_t b = batch_rows.begin; b < batch_rows.end; b++)
        add_lines_to_read(list, layer->c + state_before(layer, t) + b * H + j, SIMD_LANES);
}

/* Turns h weight_hh^T for one cell into its four gates, in place. */
ALWAYS_INLINE void activate_gates(const lstm_layer *layer, int64_t t, int64_t b, int64_t j, packed_row *row) {
    const int64_t H = layer->H;
    const int64_t remaining = H - j;
    const real *bias = (const real *)layer->call->in[IN_BIAS].data + j;
    const real *input_product = input_product_at(layer, t, b) + j;

#pragma GCC unroll 4
    for (int gate = 0; gate < GATES; gate++) {
        const vec z =
            row->vectors[gate] + vec_load(input_product + gate * H, remaining) + vec_load(bias + gate * H, remaining);
        row->vectors[gate] = gate == GATE_G ? vec_tanh(z) : vec_sigmoid(z);
    }
}

/* Computes the state of one cell from its gates, and saves both. */
ALWAYS_INLINE void update_state(const lstm_layer *layer, int64_t t, int64_t b, int64_t j, const packed_row *row) {
    const int64_t H = layer->H;
    const int64_t remaining = H - j;
    const int64_t before = state_before(layer, t) + b * H + j;
    const int64_t after = state_after(layer, t) + b * H + j;
    real *y = (real *)layer->call->out[OUT_Y].data + output_offset(layer, t, b, j);

    const vec c_before = vec_load(layer->c + before, remaining);
    if (is_padding(layer, t, b)) {
        vec_store(layer->c + after, c_before, remaining);
        vec_store(layer->h + after, vec_load(layer->h + before, remaining), remaining);
        vec_store(y, vec_broadcast(0), remaining);
        return;
    }

    const vec i = row->vectors[GATE_I];
    const vec f = row->vectors[GATE_F];
    const vec g = row->vectors[GATE_G];
    const vec o = row->vectors[GATE_O];
    const vec c = f * c_before + i * g;
    const vec tanh_c = vec_tanh(c);
    const vec h = o * tanh_c;

    real *gates = gates_at(layer, t, b) + j;
    vec_store(gates + GATE_I * H, i, remaining);
    vec_store(gates + GATE_F * H, f, remaining);
    vec_store(gates + GATE_G * H, g, remaining);
    vec_store(gates + GATE_O * H, o, remaining);
    vec_store(layer->tanh_c + output_offset(layer, t, b, j), tanh_c, remaining);
    vec_store(layer->c + after, c, remaining);
    vec_store(layer->h + after, h, remaining);
    vec_store(y, h, remaining);
}

/* Takes the step at time t for one panel's hidden units in some batch rows, a tile at a time. */
ALWAYS_INLINE void step_forward(const lstm_layer *layer, int64_t t, left_operand h, int64_t panel,
                                sec_index_range batch_rows) {
    const int64_t H = layer->H;
    const int64_t j = panel * SIMD_LANES;
    packed_row tile[TILE_ROWS];

    int64_t b = batch_rows.begin;
    while (b < batch_rows.end) {
        const int rows = next_tile_height(batch_rows.end - b);
        prefetch_list upcoming;
        list_lines_of_cells(&upcoming, layer, t, (sec_index_range){.begin = b, .end = b + rows}, j);
        multiply_tile(rows, GATES, tile, rows_from(h, b), panel_at(layer, panel), H, &upcoming);

        /* In two loops, the processor overlaps the rows' long chains of arithmetic. */
        for (int r = 0; r < rows; r++)
            if (!is_padding(layer, t, b + r)) activate_gates(layer, t, b + r, j, &tile[r]);
        for (int r = 0; r < rows; r++) update_state(layer, t, b + r, j, &tile[r]);
        b += rows;
    }
}

/* Takes the steps. They use a copy of the layer whose address never leaves this file, so that the compiler knows
 * that no store changes it, and keeps its fields in registers. */
static void recurrence_job(void *context, sec_team_member member) {
    const lstm_layer *shared_layer = context;
    const lstm_layer layer = *shared_layer;
    const int64_t panels = divide_rounding_up(layer.H, SIMD_LANES);

    if (layer.steps.begin == 0) {
        const sec_index_range to_pack = sec_team_share(member, panels, 1);
        for (int64_t panel = to_pack.begin; panel < to_pack.end; panel++) pack_weights(&layer, panel);
    }

    const step_share share = lstm_step_share(shared_layer, member, panels);
    for (int64_t step = layer.steps.begin; step < layer.steps.end; step++) {
        /* The first step waits for the packing. */
        if (step == 0 || share.needs_barrier_each_step) sec_team_barrier(member);

        const int64_t t = time_of_step(&layer, step);
        const matrix_factor state = {.data = layer.h + state_before(&layer, t), .stride = layer.H};
        const left_operand h = lstm_step_operand(shared_layer, member, &share, state, layer.H);
        for (int64_t panel = share.panels.begin; panel < share.panels.end; panel++)
            step_forward(&layer, t, h, panel, share.batch_rows);
    }
}

/* c [rows,gate_stride] = x [rows,I] weight_ih^T */
static int multiply_input(const lstm_layer *layer, const real *x, int64_t rows, real *c) {
    const matrix_product product = {
        .m = rows,
        .n = GATES * layer->H,
        .k = layer->I,
        .a = {.data = x, .stride = layer->I},
        .b = {.data = layer->call->in[IN_WEIGHT_IH].data, .stride = layer->I, .transposed = true},
        .c = c,
        .c_stride = layer->gate_stride,
        .packed_b = layer->packed_weight_ih,
    };
    if (product.packed_b && layer->steps.begin == 0) pack_right_factor(layer->call->stream, product);
    return multiply_matrices(layer->call->stream, product);
}

/* If x has few distinct rows, this multiplies those by weight_ih, for all time steps. With lengths the rows are not
 * searched, since what the padding holds must not decide the order of sums. */
static int multiply_distinct_rows(const lstm_layer *layer) {
    *layer->distinct_count = 0;
    if (layer->lengths || !layer->has_whole_input) return 0;

    const real *x = layer->call->in[IN_X].data;
    const int32_t count =
        find_distinct_rows(x, layer->T * layer->B, layer->I, layer->distinct_x, layer->distinct_index);
    *layer->distinct_count = count;
    return count > 0 ? multiply_input(layer, layer->distinct_x, count, layer->distinct_gates) : 0;
}

static void load_initial_state(const lstm_layer *layer) {
    const size_t state_bytes = bytes_of_reals(layer->B * layer->H);
    const int64_t initial = state_before(layer, time_of_step(layer, 0));
    memcpy(layer->h + initial, layer->call->in[IN_H0].data, state_bytes);
    memcpy(layer->c + initial, layer->call->in[IN_C0].data, state_bytes);
}

static void store_final_state(const lstm_layer *layer) {
    const size_t state_bytes = bytes_of_reals(layer->B * layer->H);
    const int64_t final = state_after(layer, time_of_step(layer, layer->T - 1));
    memcpy(layer->call->out[OUT_HN].data, layer->h + final, state_bytes);
    memcpy(layer->call->out[OUT_CN].data, layer->c + final, state_bytes);
}

static int run_forward(lstm_layer layer) {
    if (layer.steps.begin == 0) {
        SEC_TRY(multiply_distinct_rows(&layer));
        load_initial_state(&layer);
    }

    if (*layer.distinct_count == 0) {
        const real *x = (const real *)layer.call->in[IN_X].data + layer.steps.begin * layer.B * layer.I;
        SEC_TRY(multiply_input(&layer, x, rows_to_take(&layer), gates_at(&layer, layer.steps.begin, 0)));
    }
    sec_team_run(layer.call->stream, lstm_recurrence_cycles(&layer), recurrence_job, &layer);

    if (layer.steps.end == layer.T) store_final_state(&layer);
    return 0;
}

int lstm_forward(const secant_call *call) {
    lstm_layer layer = lstm_layer_of(call);
    SEC_TRY(lstm_take_panels(&layer));
    return run_forward(layer);
}

int lstm_forward_span(const secant_call *call) {
    const lstm_layer layer = lstm_layer_of_span(call);
    return layer.reverse ? SECANT_UNSUPPORTED : run_forward(layer);
}
