/* Mistakes in layer_norm, rms_norm and batch_norm. */
#include "ops/mistakes/mistake.h"

#include <math.h>

enum {
    UNBIASED = 1,
    NO_DIVISION,
    NO_ROOT,
    EPS_OUTSIDE,
    OTHER_EPS,
    OTHER_FACTOR,
    OTHER_CENTRING,
    UNCENTRED_VARIANCE,
    OTHER_AXIS,
    WEIGHT_PLUS_ONE,
    NO_WEIGHT,
    NO_BIAS,
    BIAS_BEFORE_WEIGHT,
    NO_MEAN_TERM,
    NO_VARIANCE_TERM,
    NEITHER_TERM,
    EXTRA_MEAN_TERM,
    UNBIASED_TERM,
    UNWEIGHTED_TERMS,
    UNWEIGHTED_DX,
    NO_INVERSE_STD,
    DWEIGHT_OF_X
};

typedef enum { LAYER_NORM, RMS_NORM, BATCH_NORM } norm_kind;

/* The elements of x [N,D] that are normalised together, which are a row or a column, and their statistics. */
typedef struct {
    int64_t first;
    int64_t end;
    int64_t stride;
    double size;
    double centre;
    double inverse_std;
} group;

static bool runs_along_rows(const secant_call *call, norm_kind kind) {
    return (kind != BATCH_NORM) != sec_makes(call, OTHER_AXIS);
}

static bool subtracts_mean(const secant_call *call, norm_kind kind) {
    return (kind != RMS_NORM) != sec_makes(call, OTHER_CENTRING);
}

static int64_t group_count(const secant_call *call, norm_kind kind) {
    return call->in[0].shape[runs_along_rows(call, kind) ? 0 : 1];
}

static double std_of(const secant_call *call, double squares, double size) {
    const double eps = secant_attr(call, "eps");
    const sec_mistake_choice *choice = sec_choice_of(call);
    switch (choice->mistake->id) {
    case UNBIASED: return sqrt(squares / fmax(size - 1, 1) + eps);
    case NO_DIVISION: return sqrt(squares + eps);
    case NO_ROOT: return squares / size + eps;
    case EPS_OUTSIDE: return sqrt(squares / size) + eps;
    case OTHER_EPS: return sqrt(squares / size + choice->value);
    case OTHER_FACTOR: return sqrt(squares / size + eps) / choice->value;
    default: return sqrt(squares / size + eps);
    }
}

static group group_at(const secant_call *call, norm_kind kind, int64_t number) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const double *x = call->in[0].data;
    const group row = {.first = number * D, .end = (number + 1) * D, .stride = 1, .size = (double)D};
    const group column = {.first = number, .end = N * D, .stride = D, .size = (double)N};
    group g = runs_along_rows(call, kind) ? row : column;

    double sum = 0;
    for (int64_t i = g.first; i < g.end; i += g.stride) sum += x[i];
    g.centre = subtracts_mean(call, kind) ? sum / g.size : 0;

    const double centre_of_squares = sec_makes(call, UNCENTRED_VARIANCE) ? 0 : g.centre;
    double squares = 0;
    for (int64_t i = g.first; i < g.end; i += g.stride) squares += pow(x[i] - centre_of_squares, 2);
    g.inverse_std = 1 / std_of(call, squares, g.size);
    return g;
}

/* Returns the weight of the element at position i of x. */
static double weight_at(const secant_call *call, int64_t i) {
    const double *weight = call->in[1].data;
    const double value = weight[i % call->in[0].shape[1]];
    if (sec_makes(call, NO_WEIGHT)) return 1;
    return sec_makes(call, WEIGHT_PLUS_ONE) ? 1 + value : value;
}

static double bias_at(const secant_call *call, norm_kind kind, int64_t i) {
    if (kind == RMS_NORM || sec_makes(call, NO_BIAS)) return 0;

    const double *bias = call->in[2].data;
    const double value = bias[i % call->in[0].shape[1]];
    return sec_makes(call, BIAS_BEFORE_WEIGHT) ? weight_at(call, i) * value : value;
}

static int forward(const secant_call *call, norm_kind kind) {
    const double *x = call->in[0].data;
    double *y = call->out[0].data;

    for (int64_t number = 0; number < group_count(call, kind); number++) {
        const group g = group_at(call, kind, number);
        for (int64_t i = g.first; i < g.end; i += g.stride)
            y[i] = weight_at(call, i) * (x[i] - g.centre) * g.inverse_std + bias_at(call, kind, i);
    }
    return 0;
}

/* With u = (x - centre) inverse_std and du = weight dy:  dx = inverse_std (du - mean(du) - u mean(du u)) */
static void group_backward(const secant_call *call, norm_kind kind, const group *g) {
    const double *x = call->in[0].data;
    const double *dy = call->dout[0].data;
    double *dx = call->din[0].data;
    const bool is_unweighted = sec_makes(call, UNWEIGHTED_DX);

    double mean_du = 0;
    double mean_du_u = 0;
    for (int64_t i = g->first; i < g->end; i += g->stride) {
        const double du = is_unweighted || sec_makes(call, UNWEIGHTED_TERMS) ? dy[i] : weight_at(call, i) * dy[i];
        mean_du += du / g->size;
        mean_du_u += du * (x[i] - g->centre) * g->inverse_std / g->size;
    }

    const bool has_mean_term = subtracts_mean(call, kind) || sec_makes(call, EXTRA_MEAN_TERM);
    if (!has_mean_term || sec_makes(call, NO_MEAN_TERM) || sec_makes(call, NEITHER_TERM)) mean_du = 0;
    if (sec_makes(call, NO_VARIANCE_TERM) || sec_makes(call, NEITHER_TERM)) mean_du_u = 0;
    if (sec_makes(call, UNBIASED) || sec_makes(call, UNBIASED_TERM)) mean_du_u *= g->size / fmax(g->size - 1, 1);

    const double factor = sec_makes(call, NO_INVERSE_STD) ? 1 : g->inverse_std;
    for (int64_t i = g->first; i < g->end; i += g->stride) {
        const double u = (x[i] - g->centre) * g->inverse_std;
        const double du = is_unweighted ? dy[i] : weight_at(call, i) * dy[i];
        dx[i] = factor * (du - mean_du - u * mean_du_u);
    }
}

static int backward(const secant_call *call, norm_kind kind) {
    const int64_t D = call->in[0].shape[1];
    const double *x = call->in[0].data;
    const double *dy = call->dout[0].data;
    double *dweight = call->din[1].data;
    double *dbias = kind == RMS_NORM ? NULL : call->din[2].data;
    for (int input = 1; input < call->inputs; input++) sec_clear_doubles(&call->din[input]);

    for (int64_t number = 0; number < group_count(call, kind); number++) {
        const group g = group_at(call, kind, number);
        group_backward(call, kind, &g);

        for (int64_t i = g.first; i < g.end; i += g.stride) {
            const double u = sec_makes(call, DWEIGHT_OF_X) ? x[i] : (x[i] - g.centre) * g.inverse_std;
            dweight[i % D] += dy[i] * u;
            if (dbias) dbias[i % D] += dy[i];
        }
    }
    return 0;
}

/* clang-format off */
#define MISTAKES_OF_EVERY_NORM \
    {EPS_OUTSIDE, .description = "eps is added outside the square root"}, \
    {OTHER_EPS, .description = "eps is", .attribute = "eps", .if_zero = "eps is left out"}, \
    {NO_DIVISION, .description = "the sum of squares is not divided by their number"}, \
    {NO_ROOT, .description = "the square root is left out"}, \
    {WEIGHT_PLUS_ONE, .description = "1 is added to the weight"}, \
    {NO_WEIGHT, .description = "the weight is left out"}, \
    {NO_VARIANCE_TERM, .description = "backward leaves out the term u mean(weight dy u), where u is the normalised x", \
     .is_in_backward = true}, \
    {UNBIASED_TERM, .description = "backward divides the term u sum(weight dy u) by one less than the count", \
     .is_in_backward = true}, \
    {UNWEIGHTED_TERMS, .description = "backward takes its means of dy, in place of weight dy", .is_in_backward = true}, \
    {UNWEIGHTED_DX, .description = "backward does not multiply dy by the weight", .is_in_backward = true}, \
    {NO_INVERSE_STD, .description = "backward leaves out the last division by the root", .is_in_backward = true}, \
    {DWEIGHT_OF_X, .description = "backward takes x in place of the normalised x", .is_in_backward = true}

#define MISTAKES_OF_CENTRED_NORMS \
    {OTHER_CENTRING, .description = "the mean is not subtracted"}, \
    {UNCENTRED_VARIANCE, .description = "the variance is mean(x^2), with no mean subtracted"}, \
    {OTHER_FACTOR, .description = "the normalised values are multiplied by", .usual_value = 1}, \
    {NO_BIAS, .description = "the bias is left out"}, \
    {BIAS_BEFORE_WEIGHT, .description = "the bias is added before the weight is applied"}, \
    {NO_MEAN_TERM, .description = "backward leaves out the term mean(weight dy)", .is_in_backward = true}, \
    {NEITHER_TERM, .description = "backward takes the mean and the variance for constants", .is_in_backward = true}

static const sec_mistake layer_norm_mistakes[] = {
    {UNBIASED, .description = "the variance is divided by d - 1, in place of d"},
    {OTHER_AXIS, .description = "each column is normalised, in place of each row"},
    MISTAKES_OF_EVERY_NORM,
    MISTAKES_OF_CENTRED_NORMS,
    {0},
};

static const sec_mistake batch_norm_mistakes[] = {
    {UNBIASED, .description = "the variance is divided by n - 1, in place of n"},
    {OTHER_AXIS, .description = "each row is normalised, in place of each column"},
    MISTAKES_OF_EVERY_NORM,
    MISTAKES_OF_CENTRED_NORMS,
    {0},
};

static const sec_mistake rms_norm_mistakes[] = {
    {UNBIASED, .description = "the sum of squares is divided by d - 1, in place of d"},
    {OTHER_AXIS, .description = "each column is normalised, in place of each row"},
    {OTHER_CENTRING, .description = "the mean is subtracted, as in layer norm"},
    {EXTRA_MEAN_TERM, .description = "backward subtracts mean(weight dy), as in layer norm", .is_in_backward = true},
    MISTAKES_OF_EVERY_NORM,
    {0},
};

#define NORM(name, kind) \
    static int name##_forward(const secant_call *call) { return forward(call, kind); } \
    static int name##_backward(const secant_call *call) { return backward(call, kind); } \
    const sec_mistaken_op sec_mistaken_##name = { \
        .op = #name, .forward = name##_forward, .backward = name##_backward, .mistakes = name##_mistakes}
/* clang-format on */

NORM(layer_norm, LAYER_NORM);
NORM(rms_norm, RMS_NORM);
NORM(batch_norm, BATCH_NORM);
