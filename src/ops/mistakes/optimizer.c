/* Mistakes in adam, momentum and clip. Each updates its tensors in place. */
#include "ops/mistakes/mistake.h"

#include <math.h>

enum {
    NO_CORRECTION = 1,
    NO_FIRST_CORRECTION,
    NO_SECOND_CORRECTION,
    STEP_AHEAD,
    STEP_BEHIND,
    EPS_INSIDE,
    EPS_BEFORE_CORRECTION,
    OTHER_EPS,
    NO_ROOT,
    OTHER_BETA1,
    OTHER_BETA2,
    STALE_STATE,
    NESTEROV,
    DAMPENED,
    RATE_IN_VELOCITY,
    OTHER_MOMENTUM,
    COUPLED_DECAY,
    DECOUPLED_DECAY,
    ASCENT,
    ALWAYS_SCALED,
    CLAMPED,
    SQUARED_NORM,
    NORM_AFTER
};

/* Returns the step that Adam takes for moments m and v, before it is multiplied by the learning rate. */
static double adam_direction(const secant_call *call, double m, double v) {
    double step = secant_attr(call, "step");
    if (sec_makes(call, STEP_AHEAD)) step++;
    if (sec_makes(call, STEP_BEHIND)) step--;

    double correction1 = 1 - pow(secant_attr(call, "beta1"), step);
    double correction2 = 1 - pow(secant_attr(call, "beta2"), step);
    if (sec_makes(call, NO_CORRECTION) || sec_makes(call, NO_FIRST_CORRECTION)) correction1 = 1;
    if (sec_makes(call, NO_CORRECTION) || sec_makes(call, NO_SECOND_CORRECTION)) correction2 = 1;

    const double eps = sec_value_if(call, OTHER_EPS, secant_attr(call, "eps"));
    const double m_hat = m / correction1;
    const double v_hat = v / correction2;
    switch (sec_choice_of(call)->mistake->id) {
    case EPS_INSIDE: return m_hat / sqrt(v_hat + eps);
    case EPS_BEFORE_CORRECTION: return m_hat * sqrt(correction2) / (sqrt(v) + eps);
    case NO_ROOT: return m_hat / (v_hat + eps);
    default: return m_hat / (sqrt(v_hat) + eps);
    }
}

/* Returns a parameter after a step in a direction. */
static double stepped(const secant_call *call, double param, double direction) {
    const double lr = secant_attr(call, "lr");
    const double decay = sec_value_if(call, DECOUPLED_DECAY, 0);
    return param - lr * decay * param - (sec_makes(call, ASCENT) ? -lr : lr) * direction;
}

static int adam_forward(const secant_call *call) {
    const double beta1 = sec_value_if(call, OTHER_BETA1, secant_attr(call, "beta1"));
    const double beta2 = sec_value_if(call, OTHER_BETA2, secant_attr(call, "beta2"));
    const double *grad = call->in[1].data;
    double *param = call->out[0].data;
    double *m = call->out[1].data;
    double *v = call->out[2].data;

    for (int64_t n = 0; n < call->in[0].shape[0]; n++) {
        const double g = grad[n] + sec_value_if(call, COUPLED_DECAY, 0) * param[n];
        const double new_m = beta1 * m[n] + (1 - beta1) * g;
        const double new_v = beta2 * v[n] + (1 - beta2) * g * g;
        const bool is_stale = sec_makes(call, STALE_STATE);

        param[n] = stepped(call, param[n], adam_direction(call, is_stale ? m[n] : new_m, is_stale ? v[n] : new_v));
        m[n] = new_m;
        v[n] = new_v;
    }
    return 0;
}

static int momentum_forward(const secant_call *call) {
    const double lr = secant_attr(call, "lr");
    const double momentum = sec_value_if(call, OTHER_MOMENTUM, secant_attr(call, "momentum"));
    const double *grad = call->in[1].data;
    double *param = call->out[0].data;
    double *velocity = call->out[1].data;

    for (int64_t n = 0; n < call->in[0].shape[0]; n++) {
        double g = grad[n] + sec_value_if(call, COUPLED_DECAY, 0) * param[n];
        if (sec_makes(call, DAMPENED)) g *= 1 - momentum;
        if (sec_makes(call, RATE_IN_VELOCITY)) g *= lr;
        const double new_velocity = momentum * velocity[n] + g;

        double direction = new_velocity;
        if (sec_makes(call, STALE_STATE)) direction = velocity[n];
        if (sec_makes(call, NESTEROV)) direction = g + momentum * new_velocity;
        if (sec_makes(call, RATE_IN_VELOCITY)) direction /= lr;

        param[n] = stepped(call, param[n], direction);
        velocity[n] = new_velocity;
    }
    return 0;
}

static int clip_forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const double limit = secant_attr(call, "limit");
    double *grad = call->out[0].data;
    double *norm = call->out[1].data;

    const double squares = sec_dot_doubles(grad, grad, N);
    *norm = sec_makes(call, SQUARED_NORM) ? squares : sqrt(squares);
    if (limit == 0) return 0;

    const double ratio = limit / *norm;
    const double factor = sec_makes(call, ALWAYS_SCALED) ? ratio : fmin(ratio, 1);
    for (int64_t n = 0; n < N; n++)
        grad[n] = sec_makes(call, CLAMPED) ? fmin(fmax(grad[n], -limit), limit) : factor * grad[n];
    if (sec_makes(call, NORM_AFTER)) *norm *= factor;
    return 0;
}

/* clang-format off */
#define MISTAKES_OF_EVERY_STEP \
    {COUPLED_DECAY, .description = "a weight decay is added to the gradient, with a factor of", .usual_value = 0.01}, \
    {DECOUPLED_DECAY, .description = "there is a decoupled weight decay of", .usual_value = 0.01}, \
    {ASCENT, .description = "the step is added, in place of subtracted"}
/* clang-format on */

static const sec_mistake adam_mistakes[] = {
    {NO_CORRECTION, .description = "there is no bias correction"},
    {NO_FIRST_CORRECTION, .description = "m has no bias correction"},
    {NO_SECOND_CORRECTION, .description = "v has no bias correction"},
    {STEP_AHEAD, .description = "the bias correction takes step + 1"},
    {STEP_BEHIND, .description = "the bias correction takes step - 1"},
    {EPS_INSIDE, .description = "eps is added inside the square root"},
    {EPS_BEFORE_CORRECTION, .description = "eps is added to sqrt(v) before the bias correction, as in TensorFlow"},
    {OTHER_EPS, .description = "eps is", .attribute = "eps", .if_zero = "eps is left out"},
    {OTHER_BETA1, .description = "m is updated with a beta1 of", .attribute = "beta1"},
    {OTHER_BETA2, .description = "v is updated with a beta2 of", .attribute = "beta2"},
    {NO_ROOT, .description = "the square root of v is left out"},
    {STALE_STATE, .description = "the step takes m and v from before their update"},
    MISTAKES_OF_EVERY_STEP,
    {0},
};

static const sec_mistake momentum_mistakes[] = {
    {NESTEROV, .description = "it takes Nesterov's step"},
    {DAMPENED, .description = "the gradient is multiplied by 1 - momentum"},
    {RATE_IN_VELOCITY, .description = "the learning rate is applied to the gradient, in place of the velocity"},
    {STALE_STATE, .description = "the step takes the velocity from before its update"},
    {OTHER_MOMENTUM, .description = "the momentum is", .attribute = "momentum"},
    MISTAKES_OF_EVERY_STEP,
    {0},
};

static const sec_mistake clip_mistakes[] = {
    {ALWAYS_SCALED, .description = "a gradient below the limit is scaled up to it"},
    {CLAMPED, .description = "each element is clamped to the limit"},
    {SQUARED_NORM, .description = "the norm has no square root"},
    {NORM_AFTER, .description = "the norm is taken after clipping"},
    {0},
};

const sec_mistaken_op sec_mistaken_adam = {.op = "adam", .forward = adam_forward, .mistakes = adam_mistakes};

const sec_mistaken_op sec_mistaken_momentum = {
    .op = "momentum", .forward = momentum_forward, .mistakes = momentum_mistakes};

const sec_mistaken_op sec_mistaken_clip = {.op = "clip", .forward = clip_forward, .mistakes = clip_mistakes};
