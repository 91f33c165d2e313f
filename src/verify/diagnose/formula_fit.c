#include "verify/diagnose/formula_fit.h"

#include "core/compare.h"

#include <float.h>

enum { MOST_ITERATIONS = 24 };

/* A mistake may make far larger values than the bounds were measured on, so their own rounding is allowed too. */
static const double ERROR_ROUNDINGS[] = {[SEC_FULL_PRECISION] = 16, [SEC_LOW_PRECISION] = 1};

/* The differences that a match may leave, in tolerances. */
static const double MOST_RMS_DIFFERENCE = 0.7;
static const double MOST_DIFFERENCE = 3;

/* A match must predict so many bits of the error. A fitted value can match any one element, so that does not count. */
static const double LEAST_PREDICTED_BITS = 12;

/* A misfit is clearly worse than another if it is above this multiple of it, plus this margin. */
static const double WORSE_RATIO = 4;
static const double WORSE_MARGIN = 2;

/* In one iteration a fitted value shrinks or grows by at most these factors. The fit ends when an iteration would take
 * less than a fraction off the misfit. */
static const double MOST_SHRINKING = 16;
static const double MOST_GROWTH = 1e6;
static const double LEAST_IMPROVEMENT = 1e-3;
static const double FIRST_MOVE = 1.0625;
static const double START_FOR_ZERO = 1e-8;

static void set_tolerances(sec_formula_fitter *fitter) {
    const sec_wrong_result *wrong = fitter->wrong;
    const int64_t count = wrong->operand->count;
    double mean_error = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(wrong->bound[i])) mean_error += sec_error(wrong->got[i], wrong->expected[i]) / (double)count;

    const sec_precision precision = wrong->operand->precision;
    for (int64_t i = 0; i < count; i++) {
        const double error = sec_error(wrong->got[i], wrong->expected[i]) + mean_error;
        fitter->tolerance[i] = wrong->bound[i] + ERROR_ROUNDINGS[precision.kind] * precision.eps * error + DBL_MIN;
    }
}

int sec_formula_fitter_open(sec_formula_fitter *fitter, const sec_case_run *run, const sec_wrong_result *wrong,
                            const sec_mistaken_op *op) {
    *fitter = (sec_formula_fitter){.run = run, .wrong = wrong};
    fitter->kernel = (secant_kernel){
        .op = op->op,
        .dtype = SECANT_F64,
        .forward = op->forward,
        .backward = op->backward,
        .workspace = op->workspace,
        .user = &fitter->choice,
    };

    fitter->tolerance = SEC_NEW(&fitter->pool, double, wrong->operand->count);
    fitter->values = SEC_NEW(&fitter->pool, double, wrong->operand->count);
    fitter->earlier = SEC_NEW(&fitter->pool, double, wrong->operand->count);
    if (fitter->pool.failed) return SEC_FAILED;
    SEC_TRY(sec_allocate_arrays(&fitter->outputs, run->out, &fitter->pool));

    set_tolerances(fitter);
    return sec_harness_open(&fitter->harness, run->subject, &fitter->kernel, run->test_case, run->result);
}

void sec_formula_fitter_close(sec_formula_fitter *fitter) {
    sec_harness_close(&fitter->harness);
    sec_pool_free(&fitter->pool);
}

bool sec_run_formula(sec_formula_fitter *fitter, const sec_formula_fit *formula, const sec_arrays *arguments) {
    const sec_operand *operand = fitter->wrong->operand;
    sec_arrays results = {0};
    sec_set_array(&results, operand, fitter->values);

    fitter->choice = formula->choice;
    if (sec_harness_run(&fitter->harness, arguments, &results)) return false;

    for (int64_t i = 0; i < operand->count; i++) fitter->values[i] *= formula->factor;
    return true;
}

/* Runs a formula on the wrong result's arguments, and fills in how well it fits. */
static sec_formula_fit measure(sec_formula_fitter *fitter, sec_formula_fit formula) {
    const sec_wrong_result *wrong = fitter->wrong;
    formula.misfit = INFINITY;
    formula.matches = false;
    if (!sec_run_formula(fitter, &formula, wrong->arguments)) return formula;

    double known = 0;
    double squares = 0;
    double worst = 0;
    double bits = 0;
    double most_bits = 0;
    for (int64_t i = 0; i < wrong->operand->count; i++) {
        if (!isfinite(fitter->tolerance[i])) continue;
        const double difference = sec_error(wrong->got[i], fitter->values[i]) / fitter->tolerance[i];
        const double predicted_bits = log2(hypot(1, (fitter->values[i] - wrong->expected[i]) / fitter->tolerance[i]));
        known++;
        squares += difference * difference;
        worst = fmax(worst, difference);
        bits += predicted_bits;
        most_bits = fmax(most_bits, predicted_bits);
    }

    if (sec_mistake_is_fitted(formula.choice.mistake)) bits -= most_bits;
    formula.misfit = squares;
    formula.matches = sec_within(sqrt(squares / known), MOST_RMS_DIFFERENCE) && sec_within(worst, MOST_DIFFERENCE) &&
                      bits >= LEAST_PREDICTED_BITS;
    return formula;
}

sec_formula_fit sec_try_mistake(sec_formula_fitter *fitter, const sec_mistake *mistake, double value) {
    return measure(fitter, (sec_formula_fit){.choice = {.mistake = mistake, .value = value}, .factor = 1});
}

double sec_starting_value(const sec_formula_fitter *fitter, const sec_mistake *mistake) {
    if (!mistake->attribute) return mistake->usual_value;

    const int attribute = sec_find_attribute(&fitter->run->subject->signature, mistake->attribute);
    const double value = fitter->run->test_case->attribute[attribute];
    return value > 0 ? value : START_FOR_ZERO;
}

/* The least-squares move along the line from `values` towards or away from another result. */
typedef struct {
    double fraction; /* of the way to the other result */
    double improvement;
} line_fit;

/* `other` may be NULL, for zeros. */
static line_fit fit_along_line(const sec_formula_fitter *fitter, const double *other) {
    double product = 0;
    double squares = 0;
    for (int64_t i = 0; i < fitter->wrong->operand->count; i++) {
        if (!isfinite(fitter->tolerance[i])) continue;
        const double direction = ((other ? other[i] : 0) - fitter->values[i]) / fitter->tolerance[i];
        product += direction * (fitter->wrong->got[i] - fitter->values[i]) / fitter->tolerance[i];
        squares += direction * direction;
    }
    return (line_fit){.fraction = product / squares, .improvement = product * product / squares};
}

/* The secant method: each iteration takes the results to be linear in the value, between the last two that it tried. */
sec_formula_fit sec_fit_mistake(sec_formula_fitter *fitter, const sec_mistake *mistake) {
    sec_formula_fit latest = sec_try_mistake(fitter, mistake, sec_starting_value(fitter, mistake));
    if (!sec_mistake_is_fitted(mistake)) return latest;

    sec_formula_fit best = latest;
    double next_value = FIRST_MOVE * latest.choice.value;
    for (int iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
        const double earlier_value = latest.choice.value;
        memcpy(fitter->earlier, fitter->values, (size_t)fitter->wrong->operand->count * sizeof(double));
        latest = sec_try_mistake(fitter, mistake, next_value);
        if (latest.misfit < best.misfit) best = latest;

        const line_fit line = fit_along_line(fitter, fitter->earlier);
        const bool would_improve = line.improvement > LEAST_IMPROVEMENT * (latest.misfit + 1);
        if (!would_improve) break;

        const double value = latest.choice.value;
        const double wanted = value + line.fraction * (earlier_value - value);
        next_value = fmin(fmax(wanted, value / MOST_SHRINKING), value * MOST_GROWTH);
    }
    return best;
}

sec_formula_fit sec_fit_common_factor(sec_formula_fitter *fitter, const sec_mistake *no_mistake) {
    sec_formula_fit formula = sec_try_mistake(fitter, no_mistake, 0);
    formula.factor = 1 - fit_along_line(fitter, NULL).fraction;
    return measure(fitter, formula);
}

bool sec_fits_clearly_worse(const sec_formula_fit *formula, const sec_formula_fit *better) {
    return !sec_within(formula->misfit, WORSE_RATIO * better->misfit + WORSE_MARGIN);
}
