/* The optimisers' tuned updates. All tensors are [N], and the parameters and the optimiser's state change in place.
 * The plain loops are written for the compiler to vectorise. */
#include "cpu/team.h"
#include "cpu/tier.h"
#include "ops/adam.h"

enum { IN_PARAM, IN_GRAD };

enum { OUT_PARAM = 0, OUT_VELOCITY = 1, OUT_MEAN = 1, OUT_MEAN_SQUARE = 2 };

static sec_index_range share_of_parameters(const secant_call *call, sec_team_member member) {
    return sec_team_share(member, call->in[IN_PARAM].shape[0], SIMD_LANES);
}

/* param -= lr grad */
static void sgd_job(void *context, sec_team_member member) {
    const secant_call *call = context;
    const sec_index_range share = share_of_parameters(call, member);
    const real negative_lr = (real)-secant_attr(call, "lr");
    const real *restrict grad = call->in[IN_GRAD].data;
    real *restrict param = call->out[OUT_PARAM].data;

    for (int64_t i = share.begin; i < share.end; i++) param[i] += negative_lr * grad[i];
}

/* velocity = grad + momentum velocity
 * param   -= lr velocity */
static void momentum_job(void *context, sec_team_member member) {
    const secant_call *call = context;
    const sec_index_range share = share_of_parameters(call, member);
    const real negative_lr = (real)-secant_attr(call, "lr");
    const real momentum = (real)secant_attr(call, "momentum");
    const real *restrict grad = call->in[IN_GRAD].data;
    real *restrict param = call->out[OUT_PARAM].data;
    real *restrict velocity = call->out[OUT_VELOCITY].data;

    for (int64_t i = share.begin; i < share.end; i++) {
        const real new_velocity = grad[i] + momentum * velocity[i];
        velocity[i] = new_velocity;
        param[i] += negative_lr * new_velocity;
    }
}

static inline real square_root(real x) {
    return _Generic(x, float : sqrtf, double : sqrt)(x);
}

/* m      = beta1 m + (1 - beta1) grad
 * v      = beta2 v + (1 - beta2) grad^2
 * param += rate m / (sqrt(v) + eps), where rate and eps hold the bias corrections, and rate is negative */
static void adam_job(void *context, sec_team_member member) {
    const secant_call *call = context;
    const sec_index_range share = share_of_parameters(call, member);

    const sec_adam_factors factors = sec_adam_fold(call);
    const real rate = (real)factors.rate;
    const real eps = (real)factors.eps;
    const real beta1 = (real)factors.beta1;
    const real one_minus_beta1 = (real)(1 - factors.beta1);
    const real beta2 = (real)factors.beta2;
    const real one_minus_beta2 = (real)(1 - factors.beta2);

    const real *restrict grad = call->in[IN_GRAD].data;
    real *restrict param = call->out[OUT_PARAM].data;
    real *restrict m = call->out[OUT_MEAN].data;
    real *restrict v = call->out[OUT_MEAN_SQUARE].data;

    for (int64_t i = share.begin; i < share.end; i++) {
        const real mean = beta1 * m[i] + one_minus_beta1 * grad[i];
        const real mean_square = beta2 * v[i] + one_minus_beta2 * grad[i] * grad[i];
        m[i] = mean;
        v[i] = mean_square;
        param[i] += rate * mean / (square_root(mean_square) + eps);
    }
}

static int run_update(const secant_call *call, sec_team_job job) {
    const double cycles = (double)call->in[IN_PARAM].shape[0];
    sec_team_run(call->stream, cycles, job, (void *)call);
    return 0;
}

static int sgd_forward(const secant_call *call) {
    return run_update(call, sgd_job);
}

static int momentum_forward(const secant_call *call) {
    return run_update(call, momentum_job);
}

static int adam_forward(const secant_call *call) {
    return run_update(call, adam_job);
}

DEFINE_KERNEL(sgd, .forward = sgd_forward);
DEFINE_KERNEL(momentum, .forward = momentum_forward);
DEFINE_KERNEL(adam, .forward = adam_forward);
