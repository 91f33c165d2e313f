/* Mistakes in sigmoid_cross_entropy. */
#include "ops/mistakes/mistake.h"

#include <math.h>

enum { NO_NEGATIVE_TERM = 1, NO_POSITIVE_PART, LABELS_SWAPPED, EPS_IN_LOG, NO_MASK, EXTRA_SLOPE, NO_UPSTREAM };

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double element_loss(const secant_call *call, double x, double target) {
    const sec_mistake_choice *choice = sec_choice_of(call);
    const double log_term = log1p(exp(-fabs(x)));
    switch (choice->mistake->id) {
    case NO_NEGATIVE_TERM: return target * (fmax(-x, 0) + log_term);
    case NO_POSITIVE_PART: return log_term - x * target;
    case EPS_IN_LOG: return -target * log(sigmoid(x) + choice->value) - (1 - target) * log(sigmoid(-x) + choice->value);
    default: return fmax(x, 0) - x * target + log_term;
    }
}

static double target_at(const secant_call *call, int64_t i) {
    const double *targets = call->in[1].data;
    return sec_makes(call, LABELS_SWAPPED) ? 1 - targets[i] : targets[i];
}

static double mask_of(const secant_call *call, int64_t n) {
    const double *mask = call->in[2].data;
    return sec_makes(call, NO_MASK) ? 1 : mask[n];
}

static int forward(const secant_call *call) {
    const int64_t D = call->in[0].shape[1];
    const double *logits = call->in[0].data;
    double *loss = call->out[0].data;

    sec_clear_doubles(&call->out[0]);
    for (int64_t i = 0; i < secant_count(&call->in[0]); i++)
        if (mask_of(call, i / D) != 0) loss[i / D] += element_loss(call, logits[i], target_at(call, i));
    return 0;
}

static int backward(const secant_call *call) {
    const int64_t D = call->in[0].shape[1];
    const double *logits = call->in[0].data;
    const double *dloss = call->dout[0].data;
    double *dlogits = call->din[0].data;

    for (int64_t i = 0; i < secant_count(&call->in[0]); i++) {
        const double p = sigmoid(logits[i]);
        const double upstream = sec_makes(call, NO_UPSTREAM) ? 1 : dloss[i / D];
        const double slope = sec_makes(call, EXTRA_SLOPE) ? p * (1 - p) : 1;
        dlogits[i] = mask_of(call, i / D) == 0 ? 0 : upstream * slope * (p - target_at(call, i));
    }
    return 0;
}

static const sec_mistake mistakes[] = {
    {NO_NEGATIVE_TERM, .description = "the term (1 - target) log(1 - p) is left out"},
    {NO_POSITIVE_PART, .description = "the term max(x, 0) of the stable form is left out"},
    {LABELS_SWAPPED, .description = "1 - target is taken for the target"},
    {EPS_IN_LOG, .description = "it takes log(p + eps), with an eps of", .usual_value = 1e-6},
    {NO_MASK, .description = "the mask is ignored"},
    {EXTRA_SLOPE, .description = "backward multiplies by the sigmoid's slope once more", .is_in_backward = true},
    {NO_UPSTREAM, .description = "backward takes the gradient of the loss to be 1", .is_in_backward = true},
    {0},
};

const sec_mistaken_op sec_mistaken_sigmoid_cross_entropy = {
    .op = "sigmoid_cross_entropy", .forward = forward, .backward = backward, .mistakes = mistakes};
