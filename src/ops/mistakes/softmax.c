/* Mistakes in softmax, log_softmax and cross_entropy. */
#include "ops/mistakes/mistake.h"

#include <math.h>

enum {
    BASE_TWO = 1,
    TEMPERATURE,
    EPS_IN_SUM,
    OTHER_AXIS,
    NOT_NORMALISED,
    LOG_BASE_TWO,
    NO_LOG,
    MAX_NOT_ADDED_BACK,
    EPS_IN_LOG,
    SMOOTHING,
    NO_MASK,
    TARGET_BEFORE,
    TARGET_AFTER,
    NO_SUM_TERM,
    DIAGONAL_ONLY,
    UNWEIGHTED_SUM,
    WEIGHTED_SUM,
    NO_EXP,
    NO_ONE_HOT,
    NO_UPSTREAM
};

/* The elements of x [N,D] that are normalised together, which are a row unless the axis is mistaken. */
typedef struct {
    int64_t first;
    int64_t end;
    int64_t stride;
    double factor;  /* on x */
    double max;     /* of factor x */
    double log_sum; /* of exp(factor x - max) */
} group;

static int64_t group_count(const secant_call *call) {
    return call->in[0].shape[sec_makes(call, OTHER_AXIS) ? 1 : 0];
}

static group group_at(const secant_call *call, int64_t number) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const double *x = call->in[0].data;
    const group row = {.first = number * D, .end = (number + 1) * D, .stride = 1};
    const group column = {.first = number, .end = N * D, .stride = D};
    group g = sec_makes(call, OTHER_AXIS) ? column : row;
    g.factor = sec_makes(call, BASE_TWO) ? log(2) : sec_value_if(call, TEMPERATURE, 1);

    g.max = -INFINITY;
    for (int64_t i = g.first; i < g.end; i += g.stride) g.max = fmax(g.max, g.factor * x[i]);

    double sum = sec_value_if(call, EPS_IN_SUM, 0);
    for (int64_t i = g.first; i < g.end; i += g.stride) sum += exp(g.factor * x[i] - g.max);
    g.log_sum = sec_makes(call, NOT_NORMALISED) ? 0 : log(sum);
    return g;
}

static double probability(const secant_call *call, const group *g, int64_t i) {
    const double *x = call->in[0].data;
    return exp(g->factor * x[i] - g->max - g->log_sum);
}

static double log_probability(const secant_call *call, const group *g, int64_t i) {
    const double *x = call->in[0].data;
    const sec_mistake_choice *choice = sec_choice_of(call);
    switch (choice->mistake->id) {
    case LOG_BASE_TWO: return x[i] - g->max - g->log_sum / log(2);
    case NO_LOG: return x[i] - g->max - exp(g->log_sum);
    case MAX_NOT_ADDED_BACK: return x[i] - g->log_sum;
    case EPS_IN_LOG: return log(probability(call, g, i) + choice->value);
    default: return g->factor * x[i] - g->max - g->log_sum;
    }
}

static int softmax_forward(const secant_call *call) {
    double *y = call->out[0].data;
    for (int64_t number = 0; number < group_count(call); number++) {
        const group g = group_at(call, number);
        for (int64_t i = g.first; i < g.end; i += g.stride) y[i] = probability(call, &g, i);
    }
    return 0;
}

/* dx = y (dy - dy . y) */
static int softmax_backward(const secant_call *call) {
    const double *y = call->out[0].data;
    const double *dy = call->dout[0].data;
    double *dx = call->din[0].data;

    for (int64_t number = 0; number < group_count(call); number++) {
        const group g = group_at(call, number);
        double sum = 0;
        for (int64_t i = g.first; i < g.end; i += g.stride)
            sum += sec_makes(call, UNWEIGHTED_SUM) ? dy[i] : dy[i] * y[i];
        if (sec_makes(call, NO_SUM_TERM)) sum = 0;

        for (int64_t i = g.first; i < g.end; i += g.stride)
            dx[i] = y[i] * (dy[i] - (sec_makes(call, DIAGONAL_ONLY) ? dy[i] * y[i] : sum));
    }
    return 0;
}

static int log_softmax_forward(const secant_call *call) {
    double *y = call->out[0].data;
    for (int64_t number = 0; number < group_count(call); number++) {
        const group g = group_at(call, number);
        for (int64_t i = g.first; i < g.end; i += g.stride) y[i] = log_probability(call, &g, i);
    }
    return 0;
}

/* dx = dy - exp(y) sum dy */
static int log_softmax_backward(const secant_call *call) {
    const double *y = call->out[0].data;
    const double *dy = call->dout[0].data;
    double *dx = call->din[0].data;

    for (int64_t number = 0; number < group_count(call); number++) {
        const group g = group_at(call, number);
        double sum = 0;
        for (int64_t i = g.first; i < g.end; i += g.stride)
            sum += sec_makes(call, WEIGHTED_SUM) ? dy[i] * exp(y[i]) : dy[i];
        if (sec_makes(call, NO_SUM_TERM)) sum = 0;

        for (int64_t i = g.first; i < g.end; i += g.stride) {
            const double p = sec_makes(call, NO_EXP) ? y[i] : exp(y[i]);
            dx[i] = dy[i] - p * (sec_makes(call, DIAGONAL_ONLY) ? dy[i] : sum);
        }
    }
    return 0;
}

/* Returns the weight of class v in the loss of row n. */
static double target_weight(const secant_call *call, int64_t n, int64_t v) {
    const int64_t V = call->in[0].shape[1];
    const int32_t *targets = call->in[1].data;
    const double smoothing = sec_value_if(call, SMOOTHING, 0);

    int64_t target = targets[n];
    if (sec_makes(call, TARGET_BEFORE)) target = (target + V - 1) % V;
    if (sec_makes(call, TARGET_AFTER)) target = (target + 1) % V;
    return (v == target ? 1 - smoothing : 0) + smoothing / (double)V;
}

static double mask_of(const secant_call *call, int64_t n) {
    const double *mask = call->in[2].data;
    return sec_makes(call, NO_MASK) ? 1 : mask[n];
}

static int cross_entropy_forward(const secant_call *call) {
    double *loss = call->out[0].data;

    sec_clear_doubles(&call->out[0]);
    for (int64_t n = 0; n < group_count(call); n++) {
        const group g = group_at(call, n);
        for (int64_t i = g.first; i < g.end; i++) {
            const double weight = mask_of(call, n) * target_weight(call, n, i - g.first);
            if (weight != 0) loss[n] -= weight * log_probability(call, &g, i);
        }
    }
    return 0;
}

/* dlogits = dloss mask (softmax(logits) - one_hot(target)) */
static int cross_entropy_backward(const secant_call *call) {
    const double *dloss = call->dout[0].data;
    double *dlogits = call->din[0].data;

    for (int64_t n = 0; n < group_count(call); n++) {
        const group g = group_at(call, n);
        const double factor = mask_of(call, n) * (sec_makes(call, NO_UPSTREAM) ? 1 : dloss[n]);
        for (int64_t i = g.first; i < g.end; i++) {
            const double one_hot = sec_makes(call, NO_ONE_HOT) ? 0 : target_weight(call, n, i - g.first);
            dlogits[i] = factor == 0 ? 0 : factor * (probability(call, &g, i) - one_hot);
        }
    }
    return 0;
}

/* clang-format off */
#define MISTAKES_OF_THE_SUM \
    {BASE_TWO, .description = "it takes powers of 2, with no factor of log2(e)"}, \
    {TEMPERATURE, .description = "the logits are multiplied by", .usual_value = 1}, \
    {EPS_IN_SUM, .description = "the sum of the exponentials has a further term of", .usual_value = 1e-6}

#define MISTAKES_OF_THE_LOGARITHM \
    {LOG_BASE_TWO, .description = "the logarithm of the sum is taken to base 2"}, \
    {NO_LOG, .description = "the sum of the exponentials is subtracted, in place of its logarithm"}, \
    {MAX_NOT_ADDED_BACK, .description = "the maximum is subtracted inside the sum, and not added back"}, \
    {EPS_IN_LOG, .description = "it takes log(softmax + eps), with an eps of", .usual_value = 1e-6}
/* clang-format on */

static const sec_mistake softmax_mistakes[] = {
    MISTAKES_OF_THE_SUM,
    {OTHER_AXIS, .description = "each column is normalised, in place of each row"},
    {NOT_NORMALISED, .description = "exp(x - max) is not divided by its sum"},
    {NO_SUM_TERM, .description = "backward leaves out the term dy . y", .is_in_backward = true},
    {DIAGONAL_ONLY, .description = "backward takes only the diagonal y (1 - y) of the Jacobian",
     .is_in_backward = true},
    {UNWEIGHTED_SUM, .description = "backward subtracts sum(dy), in place of dy . y", .is_in_backward = true},
    {0},
};

static const sec_mistake log_softmax_mistakes[] = {
    MISTAKES_OF_THE_SUM,
    MISTAKES_OF_THE_LOGARITHM,
    {OTHER_AXIS, .description = "each column is normalised, in place of each row"},
    {NO_SUM_TERM, .description = "backward leaves out the term exp(y) sum(dy)", .is_in_backward = true},
    {DIAGONAL_ONLY, .description = "backward takes only the diagonal 1 - exp(y) of the Jacobian",
     .is_in_backward = true},
    {WEIGHTED_SUM, .description = "backward takes dy . exp(y), in place of sum(dy)", .is_in_backward = true},
    {NO_EXP, .description = "backward takes y, in place of exp(y)", .is_in_backward = true},
    {0},
};

static const sec_mistake cross_entropy_mistakes[] = {
    MISTAKES_OF_THE_SUM,
    MISTAKES_OF_THE_LOGARITHM,
    {SMOOTHING, .description = "the labels are smoothed by", .usual_value = 0.1},
    {NO_MASK, .description = "the mask is ignored"},
    {TARGET_BEFORE, .description = "the class before the target is taken for it"},
    {TARGET_AFTER, .description = "the class after the target is taken for it"},
    {NO_ONE_HOT, .description = "backward does not subtract 1 at the target", .is_in_backward = true},
    {NO_UPSTREAM, .description = "backward takes the gradient of the loss to be 1", .is_in_backward = true},
    {0},
};

const sec_mistaken_op sec_mistaken_softmax = {
    .op = "softmax", .forward = softmax_forward, .backward = softmax_backward, .mistakes = softmax_mistakes};

const sec_mistaken_op sec_mistaken_log_softmax = {.op = "log_softmax",
                                                  .forward = log_softmax_forward,
                                                  .backward = log_softmax_backward,
                                                  .mistakes = log_softmax_mistakes};

const sec_mistaken_op sec_mistaken_cross_entropy = {.op = "cross_entropy",
                                                    .forward = cross_entropy_forward,
                                                    .backward = cross_entropy_backward,
                                                    .mistakes = cross_entropy_mistakes};
