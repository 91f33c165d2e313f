/* Mistakes in the forward passes of lstm, lstm_lengths and gru. Those of their backward passes leave patterns, such as
 * a wrong gate or a wrong time step. */
#include "ops/mistakes/mistake.h"

#include <math.h>

enum {
    OTHER_ORDER = 1,
    OTHER_DIRECTION,
    ZERO_STATE,
    STATE_NOT_CARRIED,
    STATE_UPDATED_EARLY,
    NO_BIAS,
    SIGMOID_CANDIDATE,
    FORGET_BIAS,
    NO_OUTPUT_TANH,
    OUTPUT_OF_OLD_CELL,
    RESET_BEFORE_PRODUCT,
    BIAS_OUTSIDE_RESET,
    NO_RESET,
    UPDATE_INVERTED
};

/* One step of one sequence. */
typedef struct {
    const secant_call *call;
    int64_t I;
    int64_t H;
    const double *x; /* [I] */
    const double *h; /* [H], before the step */
    double *next_h;  /* [H] */
    double *c;       /* [H]: an LSTM's cell state, and scratch for a GRU */
} step;

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double candidate(const secant_call *call, double x) {
    return sec_makes(call, SIGMOID_CANDIDATE) ? sigmoid(x) : tanh(x);
}

/* Returns the row of the weights that belongs to unit j of a gate, which is a letter of the right order. */
static int64_t row_of(const step *at, const char *right_order, char gate, int64_t j) {
    const char *mistaken_order = sec_choice_of(at->call)->mistake->order;
    const char *order = mistaken_order ? mistaken_order : right_order;
    return (strchr(order, gate) - order) * at->H + j;
}

/* Returns a row of the matrix that is an input of the call, times a vector. */
static double product(const step *at, int input, int64_t row, const double *vector) {
    const secant_tensor *matrix = &at->call->in[input];
    return sec_dot_doubles((const double *)matrix->data + row * matrix->shape[1], vector, matrix->shape[1]);
}

static double bias_at(const step *at, int input, int64_t row) {
    const double *bias = at->call->in[input].data;
    return sec_makes(at->call, NO_BIAS) ? 0 : bias[row];
}

static double lstm_sum(const step *at, char gate, int64_t j) {
    enum { WEIGHT_IH = 3, WEIGHT_HH, BIAS };

    const int64_t row = row_of(at, "ifgo", gate, j);
    return product(at, WEIGHT_IH, row, at->x) + product(at, WEIGHT_HH, row, at->h) + bias_at(at, BIAS, row);
}

static void lstm_step(const step *at) {
    const secant_call *call = at->call;
    for (int64_t j = 0; j < at->H; j++) {
        const double i = sigmoid(lstm_sum(at, 'i', j));
        const double f = sigmoid(lstm_sum(at, 'f', j) + (sec_makes(call, FORGET_BIAS) ? 1 : 0));
        const double g = candidate(call, lstm_sum(at, 'g', j));
        const double o = sigmoid(lstm_sum(at, 'o', j));

        const double old_c = at->c[j];
        at->c[j] = f * old_c + i * g;
        const double shown = sec_makes(call, OUTPUT_OF_OLD_CELL) ? old_c : at->c[j];
        at->next_h[j] = o * (sec_makes(call, NO_OUTPUT_TANH) ? shown : tanh(shown));
    }
}

enum { GRU_WEIGHT_IH = 2, GRU_WEIGHT_HH, GRU_BIAS_IH, GRU_BIAS_HH };

static double gru_gate(const step *at, char gate, int64_t j) {
    const int64_t row = row_of(at, "rzn", gate, j);
    const double biases = bias_at(at, GRU_BIAS_IH, row) + bias_at(at, GRU_BIAS_HH, row);
    return sigmoid(product(at, GRU_WEIGHT_IH, row, at->x) + product(at, GRU_WEIGHT_HH, row, at->h) + biases);
}

/* Returns the state's part in the candidate of unit j, which is r (weight_hh h + bias_hh). */
static double gru_reset_state(const step *at, int64_t j) {
    const int64_t row = row_of(at, "rzn", 'n', j);
    const double r = gru_gate(at, 'r', j);
    const double bias = bias_at(at, GRU_BIAS_HH, row);
    switch (sec_choice_of(at->call)->mistake->id) {
    case RESET_BEFORE_PRODUCT: return product(at, GRU_WEIGHT_HH, row, at->c) + bias;
    case BIAS_OUTSIDE_RESET: return r * product(at, GRU_WEIGHT_HH, row, at->h) + bias;
    case NO_RESET: return product(at, GRU_WEIGHT_HH, row, at->h) + bias;
    default: return r * (product(at, GRU_WEIGHT_HH, row, at->h) + bias);
    }
}

static void gru_step(const step *at) {
    if (sec_makes(at->call, RESET_BEFORE_PRODUCT))
        for (int64_t j = 0; j < at->H; j++) at->c[j] = gru_gate(at, 'r', j) * at->h[j];

    for (int64_t j = 0; j < at->H; j++) {
        const int64_t row = row_of(at, "rzn", 'n', j);
        const double from_x = product(at, GRU_WEIGHT_IH, row, at->x) + bias_at(at, GRU_BIAS_IH, row);
        const double n = candidate(at->call, from_x + gru_reset_state(at, j));
        const double z = gru_gate(at, 'z', j);
        const double kept = sec_makes(at->call, UPDATE_INVERTED) ? 1 - z : z;
        at->next_h[j] = (1 - kept) * n + kept * at->h[j];
    }
}

/* The workspace holds the state of one sequence, [2,H]. */
static size_t workspace_size(const secant_call *call) {
    return 2 * (size_t)call->in[1].shape[1] * sizeof(double);
}

typedef struct {
    void (*advance)(const step *at);
    bool has_cell;
    bool has_lengths;
} layer;

/* Runs sequence b, and writes its rows of the outputs. */
static void run_sequence(const secant_call *call, const layer *kind, int64_t b) {
    enum { LENGTHS = 6 };

    const int64_t B = call->in[0].shape[1];
    const int64_t H = call->in[1].shape[1];
    const size_t row_bytes = (size_t)H * sizeof(double);
    const int64_t length = kind->has_lengths ? ((const int32_t *)call->in[LENGTHS].data)[b] : call->in[0].shape[0];
    const bool is_reversed = (secant_attr(call, "reverse") != 0) != sec_makes(call, OTHER_DIRECTION);
    double *h = call->workspace;
    double *hn = (double *)call->out[1].data + b * H;

    memset(h, 0, 2 * row_bytes);
    if (!sec_makes(call, ZERO_STATE)) {
        memcpy(h, (const double *)call->in[1].data + b * H, row_bytes);
        if (kind->has_cell) memcpy(&h[H], (const double *)call->in[2].data + b * H, row_bytes);
    }
    memcpy(hn, h, row_bytes);

    step at = {.call = call, .I = call->in[0].shape[2], .H = H, .h = h, .c = &h[H]};
    at.next_h = sec_makes(call, STATE_UPDATED_EARLY) ? h : hn;
    for (int64_t done = 0; done < length; done++) {
        const int64_t row = (is_reversed ? length - 1 - done : done) * B + b;
        at.x = (const double *)call->in[0].data + row * at.I;
        kind->advance(&at);

        memmove(hn, at.next_h, row_bytes);
        memcpy((double *)call->out[0].data + row * H, hn, row_bytes);
        if (!sec_makes(call, STATE_NOT_CARRIED)) memcpy(h, hn, row_bytes);
    }
    if (kind->has_cell) memcpy((double *)call->out[2].data + b * H, at.c, row_bytes);
}

static int forward(const secant_call *call, layer kind) {
    sec_clear_doubles(&call->out[0]);
    for (int64_t b = 0; b < call->in[0].shape[1]; b++) run_sequence(call, &kind, b);
    return 0;
}

static int lstm_forward(const secant_call *call) {
    return forward(call, (layer){.advance = lstm_step, .has_cell = true});
}

static int lstm_lengths_forward(const secant_call *call) {
    return forward(call, (layer){.advance = lstm_step, .has_cell = true, .has_lengths = true});
}

static int gru_forward(const secant_call *call) {
    return forward(call, (layer){.advance = gru_step});
}

/* clang-format off */
#define MISTAKES_OF_EVERY_LAYER \
    {OTHER_DIRECTION, .description = "the sequence is run in the other direction"}, \
    {ZERO_STATE, .description = "the initial state is taken to be zero"}, \
    {STATE_NOT_CARRIED, .description = "every step starts from h0"}, \
    {STATE_UPDATED_EARLY, .description = "h is overwritten unit by unit, while later units still read it"}, \
    {NO_BIAS, .description = "the bias is left out"}, \
    {SIGMOID_CANDIDATE, .description = "the candidate has a sigmoid, in place of tanh"}
/* clang-format on */

#define ORDER(letters, remark)                                                                                         \
    { OTHER_ORDER, .description = "the gates lie in the order " letters remark, .order = (letters) }

static const sec_mistake lstm_mistakes[] = {
    ORDER("igfo", ", as in TensorFlow, in place of ifgo"),
    ORDER("iofg", ", as in ONNX, in place of ifgo"),
    ORDER("ifog", ", as in Caffe, in place of ifgo"),
    ORDER("figo", ", in place of ifgo"),
    ORDER("fiog", ", in place of ifgo"),
    ORDER("gifo", ", in place of ifgo"),
    {FORGET_BIAS, .description = "1 is added to the bias of the forget gate, as in TensorFlow"},
    {NO_OUTPUT_TANH, .description = "h is o c, with no tanh"},
    {OUTPUT_OF_OLD_CELL, .description = "h is computed from c as it was before the step"},
    MISTAKES_OF_EVERY_LAYER,
    {0},
};

static const sec_mistake gru_mistakes[] = {
    ORDER("zrn", ", as in Keras and ONNX, in place of rzn"),
    ORDER("rnz", ", in place of rzn"),
    ORDER("nrz", ", in place of rzn"),
    {RESET_BEFORE_PRODUCT, .description = "the reset gate is applied to h before the product with weight_hh"},
    {BIAS_OUTSIDE_RESET, .description = "the reset gate is not applied to bias_hh"},
    {NO_RESET, .description = "the reset gate is left out"},
    {UPDATE_INVERTED, .description = "h' is z n + (1 - z) h, in place of (1 - z) n + z h"},
    MISTAKES_OF_EVERY_LAYER,
    {0},
};

const sec_mistaken_op sec_mistaken_lstm = {
    .op = "lstm", .forward = lstm_forward, .workspace = workspace_size, .mistakes = lstm_mistakes};

const sec_mistaken_op sec_mistaken_lstm_lengths = {
    .op = "lstm_lengths", .forward = lstm_lengths_forward, .workspace = workspace_size, .mistakes = lstm_mistakes};

const sec_mistaken_op sec_mistaken_gru = {
    .op = "gru", .forward = gru_forward, .workspace = workspace_size, .mistakes = gru_mistakes};
