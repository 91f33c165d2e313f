/* The tuned clipping and optimiser updates. The plain loops here are written for the compiler to vectorise. */
#include "cpu/vector.h"
#include "ops/adam.h"

#include <stdatomic.h>

/* The norm is summed in a fixed number of slices, so that it does not depend on the number of threads. */
enum { SLICES = 64, RUN = 64 * LANES };

typedef struct {
    const secant_call *call;
    double squares[SLICES];
} clipping;

static double sum_squares(const real *x, int64_t count) {
    double total = 0;
    for (int64_t first = 0; first < count; first += RUN) {
        vec sum = splat(0);
        for (int64_t i = first; i < SEC_MIN(first + RUN, count); i += LANES)
            sum += load(x + i, count - i) * load(x + i, count - i);
        total += (double)sum_lanes(sum);
    }
    if (!isinf(total)) return total;
    total = 0; /* an exploded f32 gradient, which is what clipping is for, still has a norm in double */
    for (int64_t i = 0; i < count; i++) total += (double)x[i] * (double)x[i];
    return total;
}

static void clip_share(void *context, sec_member member) {
    clipping *job = context;
    const int64_t N = job->call->in[0].shape[0];
    const double limit = secant_attr(job->call, "limit");
    const sec_range slices = sec_share_of(member, SLICES, 1), own = sec_share_of(member, N, LANES);
    real *grad = job->call->out[0].data;
    for (int64_t s = slices.begin; s < slices.end; s++) {
        sec_range slice = sec_share_of((sec_member){NULL, (int)s, SLICES}, N, LANES);
        job->squares[s] = sum_squares(grad + slice.begin, slice.end - slice.begin);
    }
    sec_team_barrier(member);
    double total = 0;
    for (int s = 0; s < SLICES; s++) total += job->squares[s];
    const double norm = sqrt(total);
    if (member.rank == 0) *(real *)job->call->out[1].data = (real)norm;
    if (limit > 0 && norm > limit)
        for (int64_t i = own.begin; i < own.end; i++) grad[i] *= (real)(limit / norm);
}

static void sgd_share(void *context, sec_member member) {
    const secant_call *c = context;
    const sec_range own = sec_share_of(member, c->in[0].shape[0], LANES);
    const real rate = (real)-secant_attr(c, "lr"), *restrict grad = c->in[1].data;
    real *restrict param = c->out[0].data;
    for (int64_t i = own.begin; i < own.end; i++) param[i] += rate * grad[i];
}

static void momentum_share(void *context, sec_member member) {
    const secant_call *c = context;
    const sec_range own = sec_share_of(member, c->in[0].shape[0], LANES);
    const real rate = (real)-secant_attr(c, "lr"),
               keep = (real)secant_attr(c, "momentum"), *restrict grad = c->in[1].data;
    real *restrict param = c->out[0].data, *restrict velocity = c->out[1].data;
    for (int64_t i = own.begin; i < own.end; i++) {
        real next = grad[i] + keep * velocity[i];
        velocity[i] = next;
        param[i] += rate * next;
    }
}

static void adam_share(void *context, sec_member member) {
    const secant_call *c = context;
    const sec_range own = sec_share_of(member, c->in[0].shape[0], LANES);
    const sec_adam_factors f = sec_adam_fold(c);
    const real rate = (real)f.rate, eps = (real)f.eps;
    const real keep1 = (real)f.beta1, take1 = (real)(1 - f.beta1), keep2 = (real)f.beta2, take2 = (real)(1 - f.beta2);
    const real *restrict grad = c->in[1].data;
    real *restrict param = c->out[0].data, *restrict m = c->out[1].data, *restrict v = c->out[2].data;
    for (int64_t i = own.begin; i < own.end; i++) {
        real mean = keep1 * m[i] + take1 * grad[i], square = keep2 * v[i] + take2 * grad[i] * grad[i];
        m[i] = mean;
        v[i] = square;
        param[i] += rate * mean / (_Generic(square, float : sqrtf, double : sqrt)(square) + eps);
    }
}

typedef struct {
    const secant_call *call;
    _Atomic real_bits largest;
} scanning;

/* As integers, magnitudes keep their order, infinity comes after them, and NaN after that. */
static void scan_share(void *context, sec_member member) {
    scanning *job = context;
    const sec_range own = sec_share_of(member, job->call->in[0].shape[0], LANES);
    const real *x = job->call->in[0].data;
    const real_bits magnitude = ~sign_bits()[0];
    real_bits top = 0, seen = 0;
    for (int64_t i = own.begin; i < own.end; i++) {
        real_bits bits;
        memcpy(&bits, &x[i], sizeof bits);
        top = SEC_MAX(top, bits & magnitude);
    }
    while (seen < top && !atomic_compare_exchange_weak(&job->largest, &seen, top)) continue;
}

static int over_elements(const secant_call *c, void (*share)(void *, sec_member), void *context) {
    sec_team_run(c->stream, (double)c->in[0].shape[0], share, context);
    return 0;
}

static int clip(const secant_call *c) { return over_elements(c, clip_share, &(clipping){.call = c}); }
static int sgd(const secant_call *c) { return over_elements(c, sgd_share, (void *)c); }
static int momentum(const secant_call *c) { return over_elements(c, momentum_share, (void *)c); }
static int adam(const secant_call *c) { return over_elements(c, adam_share, (void *)c); }

static int scan(const secant_call *c) {
    scanning job = {c, 0};
    over_elements(c, scan_share, &job);
    memcpy(c->out[0].data, &(real_bits){job.largest}, sizeof(real));
    return 0;
}

KERNEL(scan, .forward = scan, .flags = SECANT_PROPAGATES_NAN);
KERNEL(clip, .forward = clip);
KERNEL(sgd, .forward = sgd);
KERNEL(momentum, .forward = momentum);
KERNEL(adam, .forward = adam);
