/* Attention of q[B,H,T,D] over k and v [B,G,S,D], with an online softmax and a mask on each key. */
#include "any_dtype.h"

typedef enum {
    /* Correct */
    grouped_plain,
    grouped_with_lengths,

    /* Faulty */
    grouped_heads_take_turns, /* head h uses group h % G */
    grouped_window_one_wider,
    grouped_dk_of_last_head,    /* the heads of a group overwrite each other's dk */
    grouped_end_ignores_length, /* from_end counts from S */
    grouped_empty_is_nan        /* divides by zero if a query sees no key */
} grouped_variant;

/* One query, and where its keys are. */
typedef struct {
    const secant_call *call;
    grouped_variant variant;
    int64_t D;
    int64_t query;     /* the offset of its row in q and y */
    int64_t first_key; /* the offset of its group in k and v */
    int64_t length;
    int64_t position;
    int64_t window;
    bool is_causal;
} query_row;

static query_row row_at(const secant_call *call, int64_t row) {
    const grouped_variant variant = variant_of(call);
    const int64_t H = call->in[0].shape[1];
    const int64_t T = call->in[0].shape[2];
    const int64_t D = call->in[0].shape[3];
    const int64_t G = call->in[1].shape[1];
    const int64_t S = call->in[1].shape[2];

    const int64_t b = row / (H * T);
    const int64_t h = row / T % H;
    const int64_t group = variant == grouped_heads_take_turns ? h % G : h * G / H;
    const int64_t length = call->inputs > 3 ? secant_in_i32(call, 3)[b] : S;
    const int64_t end = variant == grouped_end_ignores_length ? S : length;
    const int64_t window = whole_attr(call, "window");
    return (query_row){
        .call = call,
        .variant = variant,
        .D = D,
        .query = row * D,
        .first_key = (b * G + group) * S * D,
        .length = length,
        .position = row % T + (whole_attr(call, "from_end") ? end - T : 0),
        .window = window + (window && variant == grouped_window_one_wider),
        .is_causal = whole_attr(call, "causal"),
    };
}

static bool sees(const query_row *row, int64_t s) {
    if (row->is_causal && s > row->position) return false;
    return row->window == 0 || llabs(s - row->position) < row->window;
}

/* Returns the product of the query's row of one tensor with key s's row of another. */
static float product(const query_row *row, const secant_tensor *by_query, const secant_tensor *by_key, int64_t s) {
    float sum = 0;
    for (int64_t d = 0; d < row->D; d++)
        sum += load(by_query, row->query + d) * load(by_key, row->first_key + s * row->D + d);
    return sum;
}

static float score(const query_row *row, int64_t s) {
    return product(row, &row->call->in[0], &row->call->in[1], s) / sqrtf((float)row->D);
}

typedef struct {
    float max;
    float sum;
} normaliser;

static normaliser normaliser_of(const query_row *row) {
    normaliser running = {-INFINITY, 0};
    for (int64_t s = 0; s < row->length; s++) {
        if (!sees(row, s)) continue;

        const float max = fmaxf(running.max, score(row, s));
        running = (normaliser){max, running.sum * expf(running.max - max) + expf(score(row, s) - max)};
    }
    return running;
}

static int forward(const secant_call *call) {
    const secant_tensor *y = &call->out[0];
    float *sums = new_sums(y);

    for (int64_t i = 0; i < secant_count(y) / y->shape[3]; i++) {
        const query_row row = row_at(call, i);
        const normaliser total = normaliser_of(&row);
        for (int64_t s = 0; s < row.length; s++) {
            const float weight = sees(&row, s) ? expf(score(&row, s) - total.max) : 0;
            for (int64_t d = 0; d < row.D; d++)
                sums[row.query + d] += weight * load(&call->in[2], row.first_key + s * row.D + d);
        }

        if (total.sum == 0 && row.variant != grouped_empty_is_nan) continue;
        for (int64_t d = 0; d < row.D; d++) sums[row.query + d] /= total.sum;
    }

    store_sums(y, sums);
    return 0;
}

static void add_gradients_of(const query_row *row, float *dq, float *dk, float *dv) {
    const secant_call *call = row->call;
    const normaliser total = normaliser_of(row);
    float dy_dot_y = 0;
    for (int64_t d = row->query; d < row->query + row->D; d++)
        dy_dot_y += load(&call->dout[0], d) * load(&call->out[0], d);

    for (int64_t s = 0; s < row->length; s++) {
        if (!sees(row, s)) continue;
        const float p = expf(score(row, s) - total.max) / total.sum;
        const float dscore = p * (product(row, &call->dout[0], &call->in[2], s) - dy_dot_y) / sqrtf((float)row->D);

        for (int64_t d = 0; d < row->D; d++) {
            const int64_t key = row->first_key + s * row->D + d;
            dq[row->query + d] += dscore * load(&call->in[1], key);
            dk[key] += dscore * load(&call->in[0], row->query + d);
            dv[key] += p * load(&call->dout[0], row->query + d);
        }
    }
}

static int backward(const secant_call *call) {
    const secant_tensor *q = &call->in[0];
    float *dq = new_sums(&call->din[0]);
    float *dk = new_sums(&call->din[1]);
    float *dv = new_sums(&call->din[2]);

    for (int64_t i = 0; i < secant_count(q) / q->shape[3]; i++) {
        const query_row row = row_at(call, i);
        const bool starts_head = i % q->shape[2] == 0;
        if (starts_head && row.variant == grouped_dk_of_last_head)
            memset(&dk[row.first_key], 0, (size_t)call->in[1].stride[1] * sizeof *dk);
        add_gradients_of(&row, dq, dk, dv);
    }

    store_sums(&call->din[0], dq);
    store_sums(&call->din[1], dk);
    store_sums(&call->din[2], dv);
    return 0;
}

#define GROUPED .op = "grouped_attention", .attributes = "*", .forward = forward, .backward = backward
#define LENGTHS .op = "grouped_attention_lengths", .attributes = "*", .forward = forward, .backward = backward

/* clang-format off */
SECANT_KERNELS(
    CORRECT(grouped_plain, GROUPED),
    CORRECT(grouped_with_lengths, LENGTHS),
    FAULTY(grouped_heads_take_turns, "y", "unknown|tail|shifted", GROUPED),
    FAULTY(grouped_window_one_wider, "y", "unknown|tail", GROUPED),
    FAULTY(grouped_dk_of_last_head, "k", "unknown|accumulation", GROUPED),
    FAULTY(grouped_end_ignores_length, "y", "unknown|padding", LENGTHS),
    FAULTY(grouped_empty_is_nan, "y", "nonfinite", LENGTHS))
/* clang-format on */
