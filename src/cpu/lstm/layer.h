/* What the two passes of the tuned LSTM share: its sizes, the layout of its workspace, and the division of a step among
 * threads. lstm.c has the equations. */
#ifndef SEC_CPU_LSTM_LAYER_H
#define SEC_CPU_LSTM_LAYER_H

#include "cpu/product.h"
#include "cpu/team.h"
#include "cpu/tile.h"
#include "device/spanwise.h"

enum { IN_X, IN_H0, IN_C0, IN_WEIGHT_IH, IN_WEIGHT_HH, IN_BIAS, IN_LENGTHS };

enum { OUT_Y, OUT_HN, OUT_CN };

enum { GATE_I, GATE_F, GATE_G, GATE_O, GATES };

/* One call of the layer. */
typedef struct {
    const secant_call *call;
    int64_t T; /* time steps */
    int64_t B; /* batch rows */
    int64_t I; /* input features */
    int64_t H; /* hidden units */
    bool reverse;
    const int32_t *lengths; /* [B], or NULL if each sequence has all T steps */
    int64_t gate_stride;    /* 4H, padded so that rows do not share cache sets */

    /* The steps to take now. They are all T unless the call is spanwise, which a reversed layer declines. */
    sec_index_range steps;
    bool has_whole_input; /* x is there for the other steps too */

    /* The weights, as the running pass has packed them. A spanwise call keeps them from its first span on. */
    packed_row *panels;           /* weight_hh; lstm_take_panels sets this for a whole call */
    packed_row *packed_weight_ih; /* NULL in a whole call */

    /* The workspace. A row of gates is rewritten in place, while it is in the cache: it holds x weight_ih^T, then the
     * gates i, f, g and o, and in backward the gradient of z. */
    size_t workspace_bytes;
    real *gates;      /* [T,B,gate_stride] */
    real *h;          /* [T+1,B,H]: see state_before and state_after */
    real *c;          /* [T+1,B,H]: the same */
    real *tanh_c;     /* [T,B,H] */
    real *step_words; /* in mixed precision: the left-hand operand of a step, [B,gate_stride] */

    /* The part of the workspace for the distinct rows of x. A row of distinct_gates holds that row's product with
     * weight_ih, and in backward the sum of the gradients of z over its occurrences. */
    int32_t *distinct_count; /* one number, which is 0 if all T B rows are multiplied as they are */
    int32_t *distinct_index; /* [T,B]: which distinct row each row of x equals */
    real *distinct_x;        /* [distinct_count,I] */
    real *distinct_gates;    /* [distinct_count,gate_stride] */
} lstm_layer;

/* One thread's part of each recurrent step. */
typedef struct {
    sec_index_range batch_rows;
    sec_index_range panels;
    bool needs_barrier_each_step; /* it reads what other threads wrote in the previous step */
} step_share;

/* Reads the sizes of a call, and lays its workspace out. */
#define lstm_layer_of VARIANT_NAME(lstm_layer_of)
lstm_layer lstm_layer_of(const secant_call *call);

/* Like lstm_layer_of, for the call of a spanwise function. */
#define lstm_layer_of_span VARIANT_NAME(lstm_layer_of_span)
lstm_layer lstm_layer_of_span(const secant_call *call);

/* Gives a whole call room for its panels, which lasts for one pass. Returns 0 or a kernel's code. */
#define lstm_take_panels VARIANT_NAME(lstm_take_panels)
int lstm_take_panels(lstm_layer *layer);

/* Returns the size of the workspace that a call needs. */
#define lstm_workspace_bytes VARIANT_NAME(lstm_workspace_bytes)
size_t lstm_workspace_bytes(const secant_call *call);

/* Returns the size of the cache that a spanwise call needs. */
#define lstm_cache_bytes VARIANT_NAME(lstm_cache_bytes)
size_t lstm_cache_bytes(const secant_call *call);

/* Returns a thread's part of each step, where weight_hh is packed into so many panels. */
#define lstm_step_share VARIANT_NAME(lstm_step_share)
step_share lstm_step_share(const lstm_layer *layer, sec_team_member member, int64_t panels);

/* Returns h or dz, [B,depth], as the left-hand operand of a step's product. All threads must call this. */
#define lstm_step_operand VARIANT_NAME(lstm_step_operand)
left_operand lstm_step_operand(const lstm_layer *layer, sec_team_member member, const step_share *share,
                               matrix_factor rows, int64_t depth);

/* Returns the rows of an operand from `row` on. */
static inline left_operand rows_from(left_operand operand, int64_t row) {
    operand.data += row * operand.row_stride;
    return operand;
}

/* Estimates the processor cycles of one pass through the steps to take. */
#define lstm_recurrence_cycles VARIANT_NAME(lstm_recurrence_cycles)
double lstm_recurrence_cycles(const lstm_layer *layer);

/* Returns the number of rows, of x or of the gates, in the steps to take. */
static inline int64_t rows_to_take(const lstm_layer *layer) {
    return (layer->steps.end - layer->steps.begin) * layer->B;
}

/* Returns the time index t at which forward takes its step number `step`. */
static inline int64_t time_of_step(const lstm_layer *layer, int64_t step) {
    return layer->reverse ? layer->T - 1 - step : step;
}

/* Returns the offset in layer->h and layer->c of the state [B,H] that the step at time t starts from. */
static inline int64_t state_before(const lstm_layer *layer, int64_t t) {
    return (t + layer->reverse) * layer->B * layer->H;
}

/* Returns the offset in layer->h and layer->c of the state [B,H] that the step at time t leaves. */
static inline int64_t state_after(const lstm_layer *layer, int64_t t) {
    return (t + !layer->reverse) * layer->B * layer->H;
}

/* Returns the offset of [t,b,j] in a tensor [T,B,H]. */
static inline int64_t output_offset(const lstm_layer *layer, int64_t t, int64_t b, int64_t j) {
    return (t * layer->B + b) * layer->H + j;
}

/* Returns the 4H gates of batch row b at time t. */
static inline real *gates_at(const lstm_layer *layer, int64_t t, int64_t b) {
    return layer->gates + (t * layer->B + b) * layer->gate_stride;
}

static inline bool is_padding(const lstm_layer *layer, int64_t t, int64_t b) {
    return layer->lengths && t >= layer->lengths[b];
}

#endif
