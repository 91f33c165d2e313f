/* Judges results against a reference, in units of the noise that honest rounding is measured to cause.
 * secant-method(7) has the reasons. */
#include "core/compare.h"
#include "core/random.h"
#include "ops/op.h"
#include "verify/gradient/stencil.h"

#include <inttypes.h>

enum {
    QUICK_RUNS = 4,
    FURTHER_RUNS = 12,
    WIDE_RUNS = 12,
    WIDENING = 4,
    OUTLYING = 10000, /* of squares */
    MANY_ELEMENTS = 1 << 16,
    SEEDED_ALONE_UP_TO = 20000
};

typedef struct {
    sec_case_run *trial;
    sec_harness exact, plain, *noisy; /* `noisy` is one of the two */
    bool opaque;                  /* the reference does not round as a kernel would */
    int runs;
    bool confirmed;
    sec_arrays argument, got, truth, nudged, run;
    sec_arrays squares; /* summed over the runs */
    sec_arrays least;   /* floors that the confirmation adds */
    sec_arrays noise;
    sec_pool pool;
} bound;

typedef struct {
    double rms, worst;
} limits;

typedef struct {
    double share, resolution;
    bool flat;
    double allowed;
} score;

/* Honest 16-bit code computes in f32, so its error is all in the roundings that the noise imitates.
 * In f32 and f64 the approximations and the order of sums add to it. */
static limits limits_of(const bound *b, int k) {
    return sec_trial_eps(b->trial, k) > 1e-4 ? (limits){3, 16} : (limits){8, 40};
}

/* Exact zeros of a differentiable input move too, by next to nothing, so that either side of a kink is honest. */
static void nudge(const bound *b, int k, uint64_t key, double size, const double *from, double *to) {
    const sec_case_run *trial = b->trial;
    const double eps = sec_trial_eps(trial, k);
    const double relative = size * (eps > 1e-4 && b->noisy->is_reference ? eps / 2 : eps);
    const double absolute =
        k < trial->inputs && sec_spec_has_gradient(&trial->spec[k]) ? size * 4 * sec_trial_underflow(trial, k) : 0;
    for (int64_t i = 0; i < trial->count[k]; i++)
        to[i] = isinf(from[i])
                    ? from[i]
                    : from[i] + sec_jitter(key, (uint64_t)i) * (from[i] == 0 ? absolute : from[i] * relative);
    for (int64_t i = 0;
         k < trial->inputs && (isfinite(trial->spec[k].low) || isfinite(trial->spec[k].high)) && i < trial->count[k];
         i++)
        if (!sec_spec_allows(&trial->spec[k], to[i])) to[i] = from[i];
}

/* The next run with nudged arguments; every second one mirrors the one before it. */
static int noisy_run(bound *b, int run, double size) {
    sec_case_run *trial = b->trial;
    const uint64_t key = sec_hash(trial->at->seed, 1000 + (uint64_t)run / 2);
    const sec_dtype_info *stored = sec_dtype(trial->subject->kernel.dtype),
                         *computed = sec_dtype(sec_arithmetic(trial->subject->kernel.dtype));
    const sec_blur_sizes blur = {size * stored->eps * (stored == computed ? 2 : 0.5), size * computed->eps / 2,
                                 size * fmax(2 * computed->tiny, stored->tiny * stored->eps / 2)};
    bool backward = false;
    for (int k = 0; k < trial->tensors; k++) {
        bool moves = b->argument[k] && sec_spec_is_real(&trial->spec[k]);
        if (moves) nudge(b, k, sec_hash(key, (uint64_t)k), run % 2 ? -size : size, b->argument[k], b->nudged[k]);
        sec_harness_set(b->noisy, k, moves ? b->nudged[k] : b->argument[k]);
        backward |= k < trial->inputs && b->got[k];
    }
    sec_op_blur(blur, key + (uint64_t)run);
    int status = sec_harness_forward(b->noisy);
    for (int k = trial->inputs; !status && k < trial->tensors; k++) {
        if (!b->run[k]) continue;
        status = sec_harness_get(b->noisy, k, b->run[k]);
        if (b->opaque || !sec_is_float(trial->shape[k].dtype)) continue;
        nudge(b, k, sec_hash(key, ~(uint64_t)(k + run)), size, b->run[k],
              b->run[k]); /* backward reads it as it was stored */
        sec_tensor_set(&b->noisy->launch.in[k], b->run[k]);
    }
    if (!status && backward) status = sec_harness_backward(b->noisy);
    sec_op_blur((sec_blur_sizes){0}, 0);
    for (int k = 0; !status && k < trial->inputs; k++)
        if (b->got[k]) status = sec_harness_get(b->noisy, k, b->run[k]);
    return status;
}

static int measure(bound *b, int runs) {
    for (; runs > 0; runs--, b->runs++) {
        SEC_TRY(noisy_run(b, b->runs, 1));
        for (int k = 0; k < b->trial->tensors; k++)
            for (int64_t i = 0; b->got[k] && i < b->trial->count[k]; i++) {
                double error = b->run[k][i] - b->truth[k][i];
                b->squares[k][i] += error * error;
            }
    }
    return 0;
}

/* The mean of a row's squares, unless a few huge ones make it, which must not excuse the rest. */
static double row_floor(const double *squares, int64_t count) {
    double sum = 0, terms = 0, near = 0;
    for (int64_t i = 0; i < count; i++)
        if (squares[i] < INFINITY) sum += squares[i], terms++;
    const double mean = terms ? sum / terms : 0;
    for (int64_t i = 0; i < count; i++) near += squares[i] * OUTLYING >= mean;
    return 2 * near > terms ? mean : fmin(mean, OUTLYING * sec_typical(squares, count));
}

/* An element's noise is at least its row's, which a few runs measure well. Infinite noise excuses an element. */
static void settle_noise(const bound *b, int k) {
    const sec_case_run *trial = b->trial;
    const secant_tensor *shape = &trial->shape[k];
    const bool whole = shape->rank < 2 || (b->opaque && b->confirmed), exact = !sec_is_float(shape->dtype);
    const int64_t row = whole ? trial->count[k] : shape->shape[shape->rank - 1];
    int64_t longest = 1;
    for (int d = 0; d < trial->subject->signature.dims; d++) longest = SEC_MAX(longest, trial->at->dim[d]);
    /* A nudged reference shows nothing of how rounding piles up along a sum, or grows with an index, as in a rotation.
     */
    const double piled =
        sec_dtype(sec_arithmetic(trial->subject->kernel.dtype))->eps *
        fmax(sqrt((double)SEC_MAX(longest, trial->elements / trial->count[k])) / 4, (double)longest / 8);
    const double passed = b->opaque && b->confirmed ? piled * sec_typical(b->truth[k], trial->count[k]) : 0;
    const double relative = sec_trial_eps(trial, k) / 2 + (b->opaque ? piled : 0),
                 underflow = sec_trial_underflow(trial, k);
    const double most = sec_dtype(shape->dtype)->max * (1 - 16 * relative), per_run = 1.0 / b->runs;
    for (int64_t first = 0; first < trial->count[k]; first += row) {
        const double floor = row_floor(b->squares[k] + first, row);
        for (int64_t i = first; i < first + row; i++) {
            double squares = b->squares[k][i], size = fabs(b->truth[k][i]);
            double noise = sqrt(SEC_MAX(squares, floor) * per_run), rounding = relative * size + passed + underflow;
            noise = SEC_MAX(noise, rounding);
            if (b->confirmed) noise = SEC_MAX(noise, b->least[k][i]);
            if (exact)
                b->noise[k][i] = squares == 0 && !(b->confirmed && b->least[k][i] > 0) ? 1e-3 : INFINITY;
            else
                b->noise[k][i] = squares < INFINITY && size + 16 * noise < most ? noise : INFINITY;
        }
    }
}

static score score_of(const bound *b, int k) {
    const limits limit = limits_of(b, k);
    double squares = 0, worst = 0, signal = 0, judged = 0, noise = 0;
    settle_noise(b, k);
    for (int64_t i = 0; i < b->trial->count[k]; i++) {
        if (isfinite(b->truth[k][i])) noise += b->noise[k][i] * b->noise[k][i];
        if (isinf(b->noise[k][i])) continue;
        double unit = 1 / b->noise[k][i], error = sec_error(b->got[k][i], b->truth[k][i]) * unit,
               size = b->truth[k][i] * unit;
        squares += error * error;
        signal += size * size;
        worst = SEC_MAX(worst, error);
        judged++;
    }
    if (!judged) return (score){0, INFINITY, false, INFINITY};
    const double rms_limit = limit.rms + (limit.worst - limit.rms) / judged;
    const bool enough = 2 * judged >= (double)b->trial->count[k], exact = !sec_is_float(b->trial->shape[k].dtype);
    return (score){fmax(sqrt(squares / judged) / rms_limit, worst / limit.worst),
                   !enough ? INFINITY
                   : exact ? 0
                           : rms_limit / sqrt(signal / judged),
                   enough && signal <= judged, limit.worst * sqrt(noise)};
}

/* Before a failure stands, the noise is measured well, and wider nudges look for a kink close by. */
static int confirm(bound *b) {
    sec_case_run *trial = b->trial;
    const bool many = trial->elements > MANY_ELEMENTS;
    b->confirmed = true;
    SEC_TRY(sec_trial_arrays(trial, &b->pool, b->got, b->least));
    if (b->opaque) {
        sec_arrays level = {0};
        for (int k = trial->inputs; k < trial->tensors; k++)
            level[k] = sec_is_float(trial->shape[k].dtype) ? b->least[k] : NULL;
        SEC_TRY(sec_trial_levels(trial, b->noisy, level, &(double){0}));
        for (int k = trial->inputs; k < trial->tensors; k++)
            for (int64_t i = 0; level[k] && i < trial->count[k]; i++) level[k][i] *= sec_trial_eps(trial, k) / 2;
    }
    SEC_TRY(measure(b, many ? FURTHER_RUNS / 3 : FURTHER_RUNS));
    for (int run = 0; run < (many ? WIDE_RUNS / 3 : WIDE_RUNS); run++) {
        SEC_TRY(noisy_run(b, b->runs + run, WIDENING));
        for (int k = 0; k < trial->tensors; k++)
            for (int64_t i = 0; b->got[k] && i < trial->count[k]; i++)
                b->least[k][i] = fmax(b->least[k][i], sec_error(b->run[k][i], b->truth[k][i]) / (2 * WIDENING));
    }
    return 0;
}

static int accuse(bound *b, int k) {
    sec_case_run *trial = b->trial;
    double *allowed = b->noise[k], worst = 0;
    for (int64_t i = 0; i < trial->count[k]; i++)
        worst = fmax(worst, sec_error(b->got[k][i], b->truth[k][i]) / allowed[i]);
    const limits limit = limits_of(b, k);
    for (int64_t i = 0; i < trial->count[k]; i++) allowed[i] *= worst > 2 * limit.worst ? limit.worst / 2 : limit.rms;
    return sec_explain(trial, k, b->got[k], b->truth[k], allowed, b->argument);
}

/* Judges the results from `first` up to `end`. */
static int judge(bound *b, int first, int end, bool counts) {
    sec_case_result *outcome = b->trial->outcome;
    int found = 0;
    for (int k = first; k < end; k++) {
        if (!b->got[k]) continue;
        score s = score_of(b, k);
        if (!sec_within(s.share, 0.5) && !b->confirmed) {
            SEC_TRY(confirm(b));
            s = score_of(b, k);
        }
        outcome->share = fmax(outcome->share, s.share);
        if (counts) outcome->resolution[k] = s.resolution, outcome->flat[k] = s.flat, outcome->allowed[k] = s.allowed;
        if (sec_within(s.share, 1)) continue;
        found = accuse(b, k);
        if (found != SEC_FOUND || !b->trial->at->explain) break;
    }
    return found;
}

static int judge_seeding(bound *b, bool is_first) {
    sec_case_run *trial = b->trial;
    for (int k = 0; k < trial->tensors; k++)
        if (b->squares[k]) memset(b->squares[k], 0, (size_t)trial->count[k] * sizeof(double));
    b->runs = 0;
    b->confirmed = false;
    SEC_TRY(sec_harness_run(&b->exact, b->argument, b->truth));
    SEC_TRY(measure(b, trial->elements > MANY_ELEMENTS ? QUICK_RUNS / 2 : QUICK_RUNS));
    if (is_first) SEC_TRY(judge(b, trial->inputs, trial->tensors, true));
    return judge(b, 0, trial->inputs, is_first);
}

static int judge_all(bound *b) {
    sec_case_run *trial = b->trial;
    int seeded = 0;
    for (int k = 0; k < trial->tensors; k++) {
        b->argument[k] = trial->argument[k];
        b->got[k] = k >= trial->inputs || b->exact.differentiates ? trial->result[k] : NULL;
        seeded += k >= trial->inputs && trial->argument[k];
    }
    SEC_TRY(sec_trial_arrays(trial, &b->pool, b->argument, b->nudged));
    double **lists[] = {b->truth, b->run, b->squares, b->noise};
    for (int l = 0; l < SEC_COUNT(lists); l++) SEC_TRY(sec_trial_arrays(trial, &b->pool, b->got, lists[l]));
    SEC_TRY(judge_seeding(b, true));
    if (seeded < 2 || !b->exact.differentiates || !trial->rig.subject || trial->elements > SEEDED_ALONE_UP_TO) return 0;
    SEC_TRY(sec_trial_arrays(trial, &b->pool, trial->result, b->got));
    for (int alone = trial->inputs; alone < trial->tensors; alone++) {
        if (!trial->argument[alone]) continue;
        for (int k = trial->inputs; k < trial->tensors; k++) b->argument[k] = k == alone ? trial->argument[k] : NULL;
        SEC_TRY(sec_harness_run(&trial->rig, b->argument, b->got));
        SEC_TRY(judge_seeding(b, false));
    }
    return 0;
}

static int check_against(sec_case_run *trial, const secant_kernel *exact, const secant_kernel *plain) {
    bound b = {.trial = trial, .opaque = !plain};
    sec_case packed = *trial->at;
    packed.layout = SEC_PACKED;
    b.noisy = plain ? &b.plain : &b.exact;
    int status = sec_harness_open(&b.exact, trial->subject, exact, &packed, trial->outcome);
    if (!status && plain) status = sec_harness_open(&b.plain, trial->subject, plain, &packed, trial->outcome);
    if (!status) status = judge_all(&b);
    sec_harness_close(&b.plain);
    sec_harness_close(&b.exact);
    sec_pool_free(&b.pool);
    return status;
}

int sec_check_reference(sec_case_run *trial) {
    const sec_subject *subject = trial->subject;
    return check_against(trial, subject->exact ? subject->exact : &subject->own, subject->plain);
}

/* Agreeing with itself shows nothing about a kernel's gradient, so this resolves nothing. */
int sec_check_layout(sec_case_run *trial) {
    int status = check_against(trial, &trial->subject->kernel, NULL);
    for (int k = 0; k < trial->tensors; k++) trial->outcome->resolution[k] = INFINITY, trial->outcome->flat[k] = false;
    return status;
}
