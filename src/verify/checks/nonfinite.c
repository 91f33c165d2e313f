#include "verify/checks/nonfinite.h"

#include "core/text.h"
#include "verify/checks/mismatch.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"
#include "verify/exec/generate.h"

/* Enough to find the edge of an overflow to about 12 digits. */
enum { BISECTION_STEPS = 40 };

/* The ratio of the two distances at which a limit or a slope is compared with itself. */
static const double NEARER = 0.125;

/* It fits f16, and its exponential is zero in any type. */
static const double VERY_LOW_LOGIT = -3e4;

/* One element that is not finite, and what it takes to look at the function around it. */
typedef struct {
    sec_case_run *run;
    const sec_operand *result;
    int64_t position;
    sec_arrays tame;  /* arguments at which the function should be moderate */
    sec_arrays moved; /* the arguments of the latest call, and its results */
    sec_pool pool;
} suspect_element;

static sec_mismatch find_nonfinite(const sec_arrays *arrays, const sec_operand *operand) {
    const double *values = sec_array(arrays, operand);
    sec_mismatch nonfinite = {.operand = operand};
    for (int64_t i = 0; i < operand->count; i++)
        if (!isfinite(values[i])) sec_mismatch_add(&nonfinite, i);
    return nonfinite;
}

/* Calls the kernel on the inputs moved by a fraction of the way to the tame ones, and gives the suspect element. */
static int value_at(suspect_element *suspect, double fraction, double *value) {
    sec_case_run *run = suspect->run;
    SEC_EACH (input, run->in) {
        if (!sec_spec_is_real(input->spec)) continue;
        const double *original = sec_array(&run->values, input);
        const double *tame = sec_array(&suspect->tame, input);
        double *moved = sec_array(&suspect->moved, input);
        for (int64_t i = 0; i < input->count; i++) {
            const double blend = original[i] + fraction * (tame[i] - original[i]);
            moved[i] = sec_spec_allows(input->spec, blend) ? blend : original[i];
        }
    }

    SEC_TRY(sec_harness_run(&run->harness, &suspect->moved, &suspect->moved));
    *value = sec_array(&suspect->moved, suspect->result)[suspect->position];
    return 0;
}

static bool has_huge_value(const sec_arrays *arrays, sec_operands results) {
    SEC_EACH (result, results) {
        if (!sec_operand_is_float(result)) continue;
        const double huge = pow(sec_dtype(result->shape.dtype)->max, SEC_HUGE_EXPONENT);
        const double *values = sec_array(arrays, result);
        for (int64_t i = 0; i < result->count; i++)
            if (isfinite(values[i]) && fabs(values[i]) > huge) return true;
    }
    return false;
}

/* A true overflow has huge results just short of it. An overflow inside the kernel comes without that warning. */
static int is_inner_overflow(suspect_element *suspect, bool *is_spurious) {
    double not_finite_at = 0;
    double finite_at = 1;
    double value;
    for (int step = 0; step < BISECTION_STEPS; step++) {
        const double middle = (not_finite_at + finite_at) / 2;
        SEC_TRY(value_at(suspect, middle, &value));
        if (isfinite(value))
            finite_at = middle;
        else
            not_finite_at = middle;
    }
    SEC_TRY(value_at(suspect, finite_at, &value));

    /* A huge output can explain an infinite gradient, but a huge gradient cannot explain an infinite output. */
    const sec_case_run *run = suspect->run;
    const sec_operands causes = suspect->result->role == SEC_OUT ? run->out : run->results;
    *is_spurious = isfinite(value) && !has_huge_value(&suspect->moved, causes);
    return 0;
}

/* At zeros and ties a function may have a pole or a jump. It has neither if it nears one value from both sides. */
static int is_removable(suspect_element *suspect, bool *is_spurious) {
    const double near = pow(suspect->result->precision.eps, 1.0 / 3);
    double right;
    double left;
    double nearer_right;
    double far;
    SEC_TRY(value_at(suspect, near, &right));
    SEC_TRY(value_at(suspect, -near, &left));
    SEC_TRY(value_at(suspect, near * NEARER, &nearer_right));
    SEC_TRY(value_at(suspect, 1, &far));

    const double gap = fmax(fabs(right - left), fabs(right - nearer_right));
    const double size = fmax(fabs(nearer_right), fabs(far));
    *is_spurious = isfinite(right + left + nearer_right + far) && gap <= SEC_CONTINUOUS_GAP * size;
    return 0;
}

/* The one-sided differences that tell whether forward is smooth along one input element. */
enum { RIGHT, LEFT, NEAR_RIGHT, NEAR_LEFT, SIDES };

/* From a step to a shorter one, the gap between the slopes on the two sides must close, and their mean must not
 * grow. */
static bool has_one_slope(const double *slope, double rounding) {
    const double allowed = SEC_SMOOTH_GAP_SHRINKS_TO * fabs(slope[RIGHT] - slope[LEFT]);
    const double largest_sum = SEC_SMOOTH_SLOPE_GROWS_TO * fabs(slope[RIGHT] + slope[LEFT]);
    return sec_agree(slope[NEAR_RIGHT], slope[NEAR_LEFT], allowed + rounding) &&
           sec_agree(slope[NEAR_RIGHT] + slope[NEAR_LEFT], 0, largest_sum + allowed + rounding);
}

static bool outputs_are_smooth(const suspect_element *suspect, const sec_arrays *outputs, const double *multiples) {
    const sec_case_run *run = suspect->run;
    SEC_EACH (dout, run->dout) {
        const double *centre = run->values.out[dout->index];
        for (int64_t i = 0; i < dout->count; i++) {
            double slope[SIDES];
            for (int side = 0; side < SIDES; side++)
                slope[side] = (outputs[side].out[dout->index][i] - centre[i]) / multiples[side];

            const double rounding = SEC_SMOOTH_ROUNDINGS * suspect->result->precision.eps * fabs(centre[i]);
            if (!has_one_slope(slope, rounding)) return false;
        }
    }
    return true;
}

/* For an element of a gradient: finds out whether every output has one finite slope along that element of the input. */
static int is_forward_smooth(suspect_element *suspect, bool *is_spurious) {
    const double multiples[SIDES] = {[RIGHT] = 1, [LEFT] = -1, [NEAR_RIGHT] = NEARER, [NEAR_LEFT] = -NEARER};
    sec_case_run *run = suspect->run;
    double *element = &suspect->moved.in[suspect->result->index][suspect->position];
    const double start = *element;
    *is_spurious = false;
    if (!isfinite(start)) return 0;

    sec_arrays *outputs = SEC_NEW(&suspect->pool, sec_arrays, SIDES);
    if (!outputs) return SEC_FAILED;

    const double step = cbrt(suspect->result->precision.eps) * (start != 0 ? fabs(start) : 1);
    for (int side = 0; side < SIDES; side++) {
        SEC_TRY(sec_allocate_arrays(&outputs[side], run->out, &suspect->pool));
        *element = start + multiples[side] * step;
        const int status = sec_harness_run(&run->harness, &suspect->moved, &outputs[side]);
        const bool has_left_the_domain = status == SEC_UNSUPPORTED;
        if (has_left_the_domain) return 0;
        if (status) return status;
    }

    *is_spurious = outputs_are_smooth(suspect, outputs, multiples);
    return 0;
}

/* Ordinary values give a NaN only outside the function's domain, which the signature should state. They may give an Inf
 * by a true overflow of a narrow type, so that is examined from inputs of magnitude 1. */
static int is_spurious_on_ordinary_values(suspect_element *suspect, bool *is_spurious) {
    const sec_case_run *run = suspect->run;
    SEC_EACH (input, run->in) {
        double *tame = sec_array(&suspect->tame, input);
        for (int64_t i = 0; i < input->count; i++) tame[i] = copysign(1, tame[i]);
    }

    double tame_value;
    SEC_TRY(value_at(suspect, 1, &tame_value));
    const double value = sec_array(&run->values, suspect->result)[suspect->position];
    if (isfinite(tame_value) && isinf(value)) return is_inner_overflow(suspect, is_spurious);

    *is_spurious = true;
    return 0;
}

/* The user's own inputs may lie outside the domain, or on a pole, so only a gradient can be shown to be spurious. */
static int is_spurious_on_user_inputs(suspect_element *suspect, bool *is_spurious) {
    if (suspect->result->role == SEC_DIN) return is_forward_smooth(suspect, is_spurious);

    *is_spurious = false;
    return 0;
}

/* A logit of -Inf stands for one that is very low. If a result is finite with such logits, it should be with -Inf. */
static int is_spurious_on_masked_values(suspect_element *suspect, bool *is_spurious) {
    sec_case_run *run = suspect->run;
    SEC_EACH (input, run->in) {
        double *moved = sec_array(&suspect->moved, input);
        for (int64_t i = 0; i < input->count; i++) moved[i] = fmax(moved[i], VERY_LOW_LOGIT);
    }
    SEC_TRY(sec_harness_run(&run->harness, &suspect->moved, &suspect->moved));

    const double value = sec_array(&suspect->moved, suspect->result)[suspect->position];
    *is_spurious = fabs(value) < -VERY_LOW_LOGIT / 100;
    return 0;
}

typedef struct {
    int (*is_spurious)(suspect_element *suspect, bool *is_spurious);
    const char *why;
} examination;

static examination examination_for(const sec_case_run *run) {
    if (sec_subject_has_all_inputs(run->subject))
        return (examination){
            is_spurious_on_user_inputs,
            "forward is finite and smooth there, so this is 0/0, 0 times infinity or the like, as from "
            "a branch that is not taken"};

    switch (run->test_case->values) {
    case SEC_ORDINARY:
    case SEC_REPEATED:
        return (examination){is_spurious_on_ordinary_values,
                             "if the function has a domain, state it in the signature, as in x[n]>0"};
    case SEC_MASKED:
        return (examination){
            is_spurious_on_masked_values,
            "it is moderate if very low logits stand in for -Inf, so this is Inf - Inf, 0 times Inf or the like"};
    case SEC_ZEROS:
    case SEC_BLANK:
    case SEC_TIES:
        return (examination){
            is_removable, "the function is finite and continuous all around these inputs, so this is 0/0 or the like"};
    default:
        return (examination){is_inner_overflow,
                             "the results are moderate right up to it, so something inside overflows or underflows"};
    }
}

static int examine(suspect_element *suspect, const sec_mismatch *nonfinite) {
    sec_case_run *run = suspect->run;
    SEC_TRY(sec_copy_arrays(&suspect->moved, &run->values, run->arguments, &suspect->pool));
    SEC_TRY(sec_allocate_arrays(&suspect->moved, run->results, &suspect->pool));
    SEC_TRY(sec_allocate_arrays(&suspect->tame, run->arguments, &suspect->pool));
    sec_generate_arguments(run, SEC_ORDINARY, &suspect->tame);

    const examination method = examination_for(run);
    bool is_spurious;
    SEC_TRY(method.is_spurious(suspect, &is_spurious));
    if (!is_spurious) return 0;

    const bool is_nan = isnan(sec_array(&run->values, suspect->result)[suspect->position]);
    char predicate[SEC_FINDING_TEXT_SIZE];
    SEC_PRINT(predicate, "is %s on %s inputs", is_nan ? "NaN" : "infinite",
              run->test_case->values == SEC_MASKED ? "masked" : "finite");
    return sec_report_mismatch(run->finding, nonfinite, SEC_NONFINITE, predicate, method.why);
}

static bool has_nonfinite_input(const sec_case_run *run) {
    SEC_EACH (input, run->in)
        if (find_nonfinite(&run->values, input).count) return true;
    return false;
}

static int judge_result(sec_case_run *run, const sec_mismatch *nonfinite) {
    const sec_operand *result = nonfinite->operand;
    const bool reference_has_passed_it = result->role == SEC_OUT && sec_subject_has_user_reference(run->subject);
    if (reference_has_passed_it) return 0;

    suspect_element suspect = {.run = run, .result = result, .position = nonfinite->first};
    const int status = examine(&suspect, nonfinite);
    sec_pool_free(&suspect.pool);
    return status;
}

int sec_check_nonfinite(sec_case_run *run) {
    const bool is_masked = run->test_case->values == SEC_MASKED;
    if (!sec_subject_has_all_inputs(run->subject) && !is_masked && has_nonfinite_input(run)) return 0;

    SEC_EACH (result, run->results) {
        const sec_mismatch nonfinite = find_nonfinite(&run->values, result);
        if (!nonfinite.count) continue;
        SEC_TRY(judge_result(run, &nonfinite));

        /* A true overflow excuses no other result. At a pole, or where the function is undefined, its gradient may
         * rightly be 0 times infinity. */
        const bool is_overflow = examination_for(run).is_spurious == is_inner_overflow &&
                                 !sec_has_nan(sec_array(&run->values, result), result->count);
        if (!is_overflow) return 0;
    }
    return 0;
}
