/* Mistakes in attention. */
#include "ops/mistakes/mistake.h"

#include <math.h>

enum {
    SEES_NEXT_KEY = 1,
    MISSES_OWN_KEY,
    MISSES_OWN_KEY_BUT_FIRST,
    NO_MASK,
    UNWANTED_MASK,
    BOTTOM_RIGHT,
    SEES_LATER_KEYS,
    MASK_AFTER_SOFTMAX,
    MASK_OF_ZEROS,
    NO_SCALE,
    SCALE_OVER_D,
    SCALE_BY_KEYS,
    SCALE_INVERTED,
    BASE_TWO,
    OTHER_SCALE,
    NO_DELTA,
    DIAGONAL_ONLY,
    UNMASKED_BACKWARD
};

/* The keys that one query sees. */
typedef struct {
    int64_t first;
    int64_t end;
} key_range;

/* The workspace holds the attention weights of one query, [S]. */
static size_t workspace_size(const secant_call *call) {
    return (size_t)call->in[1].shape[1] * sizeof(double);
}

static key_range visible_keys(const secant_call *call, int64_t t) {
    const int64_t T = call->in[0].shape[1];
    const int64_t S = call->in[1].shape[1];
    const bool is_causal = secant_attr(call, "causal") != 0 || sec_makes(call, UNWANTED_MASK);
    if (!is_causal || sec_makes(call, NO_MASK) || sec_makes(call, UNMASKED_BACKWARD)) return (key_range){.end = S};

    switch (sec_choice_of(call)->mistake->id) {
    case SEES_NEXT_KEY: return (key_range){.end = t + 2};
    case MISSES_OWN_KEY: return (key_range){.end = t};
    case MISSES_OWN_KEY_BUT_FIRST: return (key_range){.end = t == 0 ? 1 : t};
    case BOTTOM_RIGHT: return (key_range){.end = t + 1 + S - T};
    case SEES_LATER_KEYS: return (key_range){.first = t, .end = S};
    default: return (key_range){.end = t + 1};
    }
}

static double scale_of(const secant_call *call) {
    const double S = (double)call->in[1].shape[1];
    const double D = (double)call->in[0].shape[2];
    switch (sec_choice_of(call)->mistake->id) {
    case NO_SCALE: return 1;
    case SCALE_OVER_D: return 1 / D;
    case SCALE_BY_KEYS: return 1 / sqrt(S);
    case SCALE_INVERTED: return sqrt(D);
    case BASE_TWO: return log(2) / sqrt(D);
    default: return sec_value_if(call, OTHER_SCALE, 1) / sqrt(D);
    }
}

/* Gives the weights p [S] of a query, which is a row of q taken as [B*T,D]. With no key to see, they are all zero. */
static void attention_weights(const secant_call *call, int64_t query, double *p) {
    const int64_t T = call->in[0].shape[1];
    const int64_t S = call->in[1].shape[1];
    const int64_t D = call->in[0].shape[2];
    const double *q = (const double *)call->in[0].data + query * D;
    const double *k = (const double *)call->in[1].data + query / T * S * D;
    const key_range keys = visible_keys(call, query % T);
    const double scale = scale_of(call);

    double max = -INFINITY;
    for (int64_t s = 0; s < S; s++) {
        const bool is_scored = (s >= keys.first && s < keys.end) || sec_makes(call, MASK_AFTER_SOFTMAX);
        const double masked_score = sec_makes(call, MASK_OF_ZEROS) ? 0 : -INFINITY;
        p[s] = is_scored ? scale * sec_dot_doubles(q, &k[s * D], D) : masked_score;
        max = fmax(max, p[s]);
    }

    /* A backward pass that forgets the mask still divides by the sum that forward saved. */
    const bool has_saved_sum = sec_makes(call, UNMASKED_BACKWARD) && secant_attr(call, "causal") != 0;
    double sum = 0;
    for (int64_t s = 0; s < S; s++) {
        p[s] = isinf(max) ? 0 : exp(p[s] - max);
        if (!has_saved_sum || s <= query % T) sum += p[s];
    }

    for (int64_t s = 0; s < S; s++) {
        const bool is_dropped = sec_makes(call, MASK_AFTER_SOFTMAX) && s >= keys.end;
        p[s] = is_dropped || sum == 0 ? 0 : p[s] / sum;
    }
}

static int forward(const secant_call *call) {
    const int64_t T = call->in[0].shape[1];
    const int64_t S = call->in[1].shape[1];
    const int64_t D = call->in[0].shape[2];
    const bool is_masked_here = sec_makes(call, UNMASKED_BACKWARD) && secant_attr(call, "causal") != 0;
    double *p = call->workspace;

    sec_clear_doubles(&call->out[0]);
    for (int64_t query = 0; query < call->in[0].shape[0] * T; query++) {
        const double *v = (const double *)call->in[2].data + query / T * S * D;
        double *y = (double *)call->out[0].data + query * D;
        attention_weights(call, query, p);

        for (int64_t s = 0; s < S; s++) {
            if (is_masked_here && s > query % T) break;
            for (int64_t d = 0; d < D; d++) y[d] += p[s] * v[s * D + d];
        }
    }
    return 0;
}

/* With dp = v dy and delta = dy . y, the gradient of the scores is p (dp - delta). */
static void query_backward(const secant_call *call, int64_t query, const double *p) {
    const int64_t T = call->in[0].shape[1];
    const int64_t S = call->in[1].shape[1];
    const int64_t D = call->in[0].shape[2];
    const double *q = (const double *)call->in[0].data + query * D;
    const double *y = (const double *)call->out[0].data + query * D;
    const double *dy = (const double *)call->dout[0].data + query * D;
    double *dq = (double *)call->din[0].data + query * D;
    const double delta = sec_makes(call, NO_DELTA) ? 0 : sec_dot_doubles(dy, y, D);
    const double scale = scale_of(call);

    for (int64_t s = 0; s < S; s++) {
        const int64_t key = (query / T * S + s) * D;
        const double *k = (const double *)call->in[1].data + key;
        const double *v = (const double *)call->in[2].data + key;
        double *dk = (double *)call->din[1].data + key;
        double *dv = (double *)call->din[2].data + key;

        const double dp = sec_dot_doubles(dy, v, D);
        const double dscore = p[s] * (dp - (sec_makes(call, DIAGONAL_ONLY) ? p[s] * dp : delta));
        for (int64_t d = 0; d < D; d++) {
            dq[d] += dscore * scale * k[d];
            dk[d] += dscore * scale * q[d];
            dv[d] += p[s] * dy[d];
        }
    }
}

static int backward(const secant_call *call) {
    double *p = call->workspace;
    for (int input = 0; input < call->inputs; input++) sec_clear_doubles(&call->din[input]);

    for (int64_t query = 0; query < call->in[0].shape[0] * call->in[0].shape[1]; query++) {
        attention_weights(call, query, p);
        query_backward(call, query, p);
    }
    return 0;
}

static const sec_mistake mistakes[] = {
    {SEES_NEXT_KEY, .description = "the causal mask is off by one, so that query t also sees key t + 1"},
    {MISSES_OWN_KEY, .description = "the causal mask is off by one, so that query t does not see key t"},
    {MISSES_OWN_KEY_BUT_FIRST, .description = "the causal mask is off by one, so that query t > 0 does not see key t"},
    {NO_MASK, .description = "the causal mask is left out"},
    {UNWANTED_MASK, .description = "a causal mask is applied, though the attribute causal is 0"},
    {BOTTOM_RIGHT,
     .description = "the causal mask is aligned to the bottom right, so that the last query sees all keys"},
    {SEES_LATER_KEYS, .description = "the causal mask is transposed, so that query t sees the keys from t on"},
    {MASK_AFTER_SOFTMAX, .description = "the causal mask is applied after the softmax"},
    {MASK_OF_ZEROS, .description = "masked scores are set to 0, in place of -Inf"},
    {NO_SCALE, .description = "the scores are not divided by sqrt d"},
    {SCALE_OVER_D, .description = "the scores are divided by d, in place of sqrt d"},
    {SCALE_BY_KEYS, .description = "the scores are divided by sqrt s, in place of sqrt d"},
    {SCALE_INVERTED, .description = "the scores are multiplied by sqrt d, in place of divided"},
    {BASE_TWO, .description = "the softmax takes powers of 2, with no factor of log2(e)"},
    {OTHER_SCALE, .description = "the scores have a further factor of", .usual_value = 1},
    {NO_DELTA, .description = "backward leaves out the term dy . y of the softmax's gradient", .is_in_backward = true},
    {DIAGONAL_ONLY, .description = "backward takes only the diagonal p (1 - p) of the softmax's Jacobian",
     .is_in_backward = true},
    {UNMASKED_BACKWARD, .description = "backward leaves out the causal mask", .is_in_backward = true},
    {0},
};

const sec_mistaken_op sec_mistaken_attention = {
    .op = "attention", .forward = forward, .backward = backward, .workspace = workspace_size, .mistakes = mistakes};
