/* The backward pass of the tuned LSTM. In the symbols of lstm.c, each step from the last to the first computes
 *
 *     dh' = dy[t] + (dz of the following step) weight_hh
 *     dc' = (dc of the following step) + dh' o (1 - tanh(c')^2)
 *     dz  = [dc' g i (1 - i),  dc' c f (1 - f),  dc' i (1 - g^2),  dh' tanh(c') o (1 - o)]
 *     dc  = dc' f
 *
 * and then, over all steps at once,  dx = dz weight_ih,  dweight_hh = dz^T h,  dweight_ih = dz^T x,  dbias = sum dz.
 *
 * While the steps run, the gradients of h0 and c0 carry what is on its way back to them: dc, and the dh that passes
 * through padding. A cell is SIMD_LANES hidden units, from unit j on, of batch row b at time t. */
#include "cpu/lstm/backward.h"

#include "cpu/lstm/layer.h"
#include "cpu/product.h"

/* Returns the panel, [4H,PANEL_WIDTH], that holds the columns of weight_hh from `panel` PANEL_WIDTH on. */
static packed_row *panel_at(const lstm_layer *layer, int64_t panel) {
    return layer->panels + panel * words_for(GATES * layer->H);
}

static void pack_weights(const lstm_layer *layer, int64_t panel) {
    const int64_t H = layer->H;
    const int64_t j = panel * PANEL_WIDTH;
    const real *weight_hh = layer->call->in[IN_WEIGHT_HH].data;
    pack_panel(panel_at(layer, panel), weight_hh + j, H, GATES * H, H - j);
}

/* Lists what the cells of a tile will write and read. Its hidden units start at j. A last panel that is narrower is
 * listed as a whole one too, since a constant width makes listing cheap. */
ALWAYS_INLINE void list_lines_of_cells(prefetch_list *list, const lstm_layer *layer, int64_t t,
                                       sec_index_range batch_rows, int64_t j) {
    const int64_t H = layer->H;
    const real *dy = layer->call->dout[OUT_Y].data;
    const real *carried_dh = layer->call->din[IN_H0].data;
    const real *carried_dc = layer->call->din[IN_C0].data;

    start_prefetch_list(list);
    if (H <= PANEL_WIDTH) return; /* one panel goes through memory in order, which the processor foresees */

    for (int64_t b = batch_rows.begin; b < batch_rows.end; b++) {
#pragma GCC unroll 4
        for (int gate = 0; gate < GATES; gate++)
            add_lines_to_write(list, gates_at(layer, t, b) + gate * H + j, PANEL_WIDTH);
        add_lines_to_write(list, carried_dh + b * H + j, PANEL_WIDTH);
        add_lines_to_write(list, carried_dc + b * H + j, PANEL_WIDTH);
    }

    for (int64_t b = batch_rows.begin; b < batch_rows.end; b++) {
        add_lines_to_read(list, layer->tanh_c + output_offset(layer, t, b, j), PANEL_WIDTH);
        add_lines_to_read(list, layer->c + state_before(layer, t) + b * H + j, PANEL_WIDTH);
        add_lines_to_read(list, dy + output_offset(layer, t, b, j), PANEL_WIDTH);
    }
}

/* Replaces the gates of one cell by dz, given the following step's dz weight_hh for its hidden units. */
ALWAYS_INLINE void cell_backward(const lstm_layer *layer, int64_t t, int64_t b, int64_t j, vec recurrent_product) {
    const int64_t H = layer->H;
    const int64_t remaining = H - j;
    real *carried_dh = (real *)layer->call->din[IN_H0].data + b * H + j;
    real *carried_dc = (real *)layer->call->din[IN_C0].data + b * H + j;
    real *gates = gates_at(layer, t, b) + j;

    const vec dh_from_later = recurrent_product + vec_load(carried_dh, remaining);
    if (is_padding(layer, t, b)) {
        vec_store(carried_dh, dh_from_later, remaining);
        for (int gate = 0; gate < GATES; gate++) vec_store(gates + gate * H, vec_broadcast(0), remaining);
        return;
    }
    vec_store(carried_dh, vec_broadcast(0), remaining);

    const real *dy = layer->call->dout[OUT_Y].data;
    const vec i = vec_load(gates + GATE_I * H, remaining);
    const vec f = vec_load(gates + GATE_F * H, remaining);
    const vec g = vec_load(gates + GATE_G * H, remaining);
    const vec o = vec_load(gates + GATE_O * H, remaining);
    const vec tanh_c = vec_load(layer->tanh_c + output_offset(layer, t, b, j), remaining);
    const vec c_before = vec_load(layer->c + state_before(layer, t) + b * H + j, remaining);

    const vec dh = dh_from_later + vec_load(dy + output_offset(layer, t, b, j), remaining);
    const vec dc = vec_load(carried_dc, remaining) + dh * o * (1 - tanh_c * tanh_c);

    vec_store(gates + GATE_I * H, dc * g * (i * (1 - i)), remaining);
    vec_store(gates + GATE_F * H, dc * c_before * (f * (1 - f)), remaining);
    vec_store(gates + GATE_G * H, dc * i * (1 - g * g), remaining);
    vec_store(gates + GATE_O * H, dh * tanh_c * (o * (1 - o)), remaining);
    vec_store(carried_dc, dc * f, remaining);
}

/* Returns the hidden units that a panel serves. */
ALWAYS_INLINE sec_index_range units_of_panel(const lstm_layer *layer, int64_t panel) {
    return (sec_index_range){.begin = panel * PANEL_WIDTH, .end = SEC_MIN(layer->H, (panel + 1) * PANEL_WIDTH)};
}

/* The dz of one step, as the left-hand operand of its product. Past the last step there is none, and the depth is 0. */
typedef struct {
    left_operand rows;
    int64_t depth;
} step_dz;

static step_dz dz_of_step(const lstm_layer *layer, sec_team_member member, const step_share *share, int64_t step) {
    if (step == layer->T) return (step_dz){.rows.data = layer->gates};

    const matrix_factor dz = {.data = gates_at(layer, time_of_step(layer, step), 0), .stride = layer->gate_stride};
    const int64_t depth = GATES * layer->H;
    return (step_dz){.rows = lstm_step_operand(layer, member, share, dz, depth), .depth = depth};
}

/* tile = dz weight_hh, for one panel and `rows` batch rows from b on. */
ALWAYS_INLINE void multiply_dz(const lstm_layer *layer, step_dz dz, int64_t panel, int64_t b, int rows,
                               packed_row *tile, const prefetch_list *upcoming) {
    const int vectors = panel_vectors_used(layer->H - panel * PANEL_WIDTH);
    multiply_tile(rows, vectors, tile, rows_from(dz.rows, b), panel_at(layer, panel), dz.depth, upcoming);
}

/* Goes back through one step for one panel's hidden units in some batch rows, a tile at a time. */
ALWAYS_INLINE void step_backward(const lstm_layer *layer, int64_t step, step_dz following, int64_t panel,
                                 sec_index_range batch_rows) {
    const int64_t t = time_of_step(layer, step);
    const sec_index_range units = units_of_panel(layer, panel);
    packed_row tile[TILE_ROWS];

    int64_t b = batch_rows.begin;
    while (b < batch_rows.end) {
        const int rows = next_tile_height(batch_rows.end - b);
        prefetch_list upcoming;
        list_lines_of_cells(&upcoming, layer, t, (sec_index_range){.begin = b, .end = b + rows}, units.begin);
        multiply_dz(layer, following, panel, b, rows, tile, &upcoming);

        for (int r = 0; r < rows; r++) {
            const vec *recurrent_product = tile[r].vectors;
            for (int64_t j = units.begin; j < units.end; j += SIMD_LANES) {
                cell_backward(layer, t, b + r, j, *recurrent_product);
                recurrent_product++;
            }
        }
        b += rows;
    }
}

/* Completes the gradient of h0 with the first step's dz weight_hh, for one panel's hidden units in some batch rows. */
ALWAYS_INLINE void complete_dh0(const lstm_layer *layer, step_dz first, int64_t panel, sec_index_range batch_rows) {
    const sec_index_range units = units_of_panel(layer, panel);
    static const prefetch_list nothing_upcoming;
    real *dh0 = layer->call->din[IN_H0].data;
    packed_row tile[TILE_ROWS];

    int64_t b = batch_rows.begin;
    while (b < batch_rows.end) {
        const int rows = next_tile_height(batch_rows.end - b);
        multiply_dz(layer, first, panel, b, rows, tile, &nothing_upcoming);

        for (int r = 0; r < rows; r++)
            add_elements(dh0 + (b + r) * layer->H + units.begin, (const real *)&tile[r], units.end - units.begin);
        b += rows;
    }
}

/* Goes back through the steps. They use a copy of the layer whose address never leaves this file, so that the
 * compiler knows that no store changes it, and keeps its fields in registers. */
static void recurrence_job(void *context, sec_team_member member) {
    const lstm_layer *shared_layer = context;
    const lstm_layer layer = *shared_layer;
    const int64_t panels = divide_rounding_up(layer.H, PANEL_WIDTH);

    if (layer.steps.end == layer.T) {
        const sec_index_range to_pack = sec_team_share(member, panels, 1);
        for (int64_t panel = to_pack.begin; panel < to_pack.end; panel++) pack_weights(&layer, panel);
        sec_team_barrier(member);
    }

    const step_share share = lstm_step_share(shared_layer, member, panels);
    for (int64_t step = layer.steps.end - 1; step >= layer.steps.begin; step--) {
        const step_dz following = dz_of_step(shared_layer, member, &share, step + 1);
        for (int64_t panel = share.panels.begin; panel < share.panels.end; panel++)
            step_backward(&layer, step, following, panel, share.batch_rows);
        if (share.needs_barrier_each_step) sec_team_barrier(member);
    }

    if (layer.steps.begin > 0) return;
    const step_dz first = dz_of_step(shared_layer, member, &share, 0);
    for (int64_t panel = share.panels.begin; panel < share.panels.end; panel++)
        complete_dh0(&layer, first, panel, share.batch_rows);
}

/* dx = dz weight_ih, in the steps just taken */
static int compute_dx(const lstm_layer *layer) {
    const secant_call *call = layer->call;
    const matrix_product dx = {
        .m = rows_to_take(layer),
        .n = layer->I,
        .k = GATES * layer->H,
        .a = {.data = gates_at(layer, layer->steps.begin, 0), .stride = layer->gate_stride},
        .b = {.data = call->in[IN_WEIGHT_IH].data, .stride = layer->I},
        .c = (real *)call->din[IN_X].data + layer->steps.begin * layer->B * layer->I,
        .c_stride = layer->I,
        .packed_b = layer->packed_weight_ih,
    };
    if (dx.packed_b && layer->steps.end == layer->T) pack_right_factor(call->stream, dx);
    return multiply_matrices(call->stream, dx);
}

/* Returns how the rows of dz are to be added up: all into dbias, or where forward found few distinct rows in x, first
 * those of equal rows. */
static row_groups groups_of_dz(const lstm_layer *layer) {
    if (*layer->distinct_count == 0) return (row_groups){.count = 1, .sums = layer->call->din[IN_BIAS].data};
    return (row_groups){
        .count = *layer->distinct_count,
        .group_of_row = layer->distinct_index,
        .sums = layer->distinct_gates,
        .stride = layer->gate_stride,
    };
}

/* dweight_hh [4H,H] = dz^T h, with the h that each step started from. It also takes the sums of groups_of_dz. */
static int compute_dweight_hh(const lstm_layer *layer) {
    const secant_call *call = layer->call;
    const matrix_product dweight_hh = {
        .m = GATES * layer->H,
        .n = layer->H,
        .k = layer->T * layer->B,
        .a = {.data = layer->gates, .stride = layer->gate_stride, .transposed = true},
        .b = {.data = layer->h + state_before(layer, 0), .stride = layer->H},
        .c = call->din[IN_WEIGHT_HH].data,
        .c_stride = layer->H,
        .groups_of_a = groups_of_dz(layer),
    };
    return multiply_matrices(call->stream, dweight_hh);
}

/* dweight_ih [4H,I] = dz^T x. With few distinct rows, it is taken over those, and their sums of dz give dbias. */
static int compute_dweight_ih(const lstm_layer *layer) {
    const secant_call *call = layer->call;
    matrix_product dweight_ih = {
        .m = GATES * layer->H,
        .n = layer->I,
        .k = layer->T * layer->B,
        .a = {.data = layer->gates, .stride = layer->gate_stride, .transposed = true},
        .b = {.data = call->in[IN_X].data, .stride = layer->I},
        .c = call->din[IN_WEIGHT_IH].data,
        .c_stride = layer->I,
    };

    if (*layer->distinct_count > 0) {
        dweight_ih.k = *layer->distinct_count;
        dweight_ih.a.data = layer->distinct_gates;
        dweight_ih.b.data = layer->distinct_x;
        dweight_ih.groups_of_a = (row_groups){.count = 1, .sums = call->din[IN_BIAS].data};
    }
    return multiply_matrices(call->stream, dweight_ih);
}

static int run_backward(lstm_layer layer) {
    const secant_call *call = layer.call;
    if (layer.steps.end == layer.T) {
        const size_t state_bytes = bytes_of_reals(layer.B * layer.H);
        memcpy(call->din[IN_H0].data, call->dout[OUT_HN].data, state_bytes);
        memcpy(call->din[IN_C0].data, call->dout[OUT_CN].data, state_bytes);
    }

    sec_team_run(call->stream, lstm_recurrence_cycles(&layer), recurrence_job, &layer);
    return compute_dx(&layer);
}

int lstm_backward_span(const secant_call *call) {
    return run_backward(lstm_layer_of_span(call));
}

int lstm_parameter_gradients(const secant_call *call) {
    const lstm_layer layer = lstm_layer_of(call);

    /* compute_dweight_hh comes first, since it also sums dz, and compute_dweight_ih may need those sums. */
    SEC_TRY(compute_dweight_hh(&layer));
    return compute_dweight_ih(&layer);
}

int lstm_backward(const secant_call *call) {
    lstm_layer layer = lstm_layer_of(call);
    SEC_TRY(lstm_take_panels(&layer));
    SEC_TRY(run_backward(layer));
    return lstm_parameter_gradients(call);
}
