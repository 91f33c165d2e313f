#include "verify/checks/promises.h"

#include "core/text.h"
#include "verify/checks/mismatch.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

#include <inttypes.h>

/* The magnitude of the values that are put into padding, and the least move of an input that shows what depends on it.
 * Both are well outside ordinary values. */
static const double PADDING_MAGNITUDE = 4;
static const double DEPENDENCE_MOVE = 8;

/* Returns a magnitude for the values that backward is to add to: that of the gradient, and never zero. */
static double accumulator_scale(const sec_case_run *run, const sec_operand *din) {
    return sec_largest_magnitude(sec_array(&run->values, din), din->count) + 1;
}

static void fill_accumulator(const sec_case_run *run, const sec_operand *din, double *initial) {
    const double scale = fmin(accumulator_scale(run, din), sec_dtype(din->shape.dtype)->max / 4);
    for (int64_t i = 0; i < din->count; i++) initial[i] = sec_jitter(run->test_case->seed, (uint64_t)i) * scale;
    sec_round(initial, din->shape.dtype, din->count);
}

static int check_sum(sec_case_run *run, const sec_operand *din, const double *initial, const double *sum) {
    const double *gradient = sec_array(&run->values, din);
    const double bound =
        SEC_ACCUMULATION_ROUNDINGS * din->precision.eps * sqrt((double)run->elements) * accumulator_scale(run, din);

    sec_mismatch mismatch = {.operand = din};
    for (int64_t i = 0; i < din->count; i++) {
        if (!isfinite(gradient[i]) || !isfinite(sum[i])) continue;
        const bool is_overwritten = fabs(sum[i] - gradient[i]) < SEC_OVERWRITTEN_FRACTION * fabs(initial[i]);
        if (is_overwritten || !sec_agree(sum[i], initial[i] + gradient[i], bound)) sec_mismatch_add(&mismatch, i);
    }
    if (!mismatch.count) return 0;

    sec_report_mismatch(run->finding, &mismatch, SEC_ACCUMULATION, "is not added to what the buffer held",
                        run->subject->kernel.flags & SECANT_ACCUMULATES ? "the kernel declares SECANT_ACCUMULATES"
                                                                        : "the signature says :accumulates");
    sec_finding_values(run->finding, sum[mismatch.first], initial[mismatch.first] + gradient[mismatch.first], bound);
    return SEC_FOUND;
}

/* Tests that  backward(initial) = initial + backward(0). */
static int check_accumulation(sec_case_run *run, sec_pool *pool) {
    sec_arrays initial = {0};
    sec_arrays sums = {0};
    SEC_TRY(sec_allocate_arrays(&initial, run->din, pool));
    SEC_TRY(sec_allocate_arrays(&sums, run->din, pool));
    SEC_EACH (din, run->din) fill_accumulator(run, din, sec_array(&initial, din));

    run->harness.initial_din = &initial;
    const int status = sec_harness_run(&run->harness, &run->values, &sums);
    run->harness.initial_din = NULL;
    if (status) return status;

    SEC_EACH (din, run->din)
        if (din->spec->accumulates) SEC_TRY(check_sum(run, din, sec_array(&initial, din), sec_array(&sums, din)));
    return 0;
}

/* Returns the axis of an operand that runs over the dimension of an extent such as t or 2*t, or -1. */
static int axis_over(const sec_operand *operand, const sec_extent *extent) {
    int64_t blocks;
    return sec_spec_axis(operand->spec, sec_extent_dim(extent, &blocks));
}

/* Returns whether an element of an operand lies past the length of its sequence. */
static bool is_padding(const sec_case_run *run, const sec_operand *lengths, const sec_operand *operand,
                       int64_t position) {
    const int time_axis = axis_over(operand, &lengths->spec->bound);
    if (time_axis < 0 || operand->tensor == lengths->tensor) return false;

    int64_t blocks;
    const bool counts_steps = sec_extent_dim(&operand->spec->extent[time_axis], &blocks) >= 0 && blocks == 1;
    if (!counts_steps) return false;

    int64_t sequence = 0;
    for (int axis = 0; axis < lengths->shape.rank; axis++) {
        const int batch_axis = axis_over(operand, &lengths->spec->extent[axis]);
        if (batch_axis < 0 || operand->shape.shape[batch_axis] != lengths->shape.shape[axis]) return false;
        sequence += sec_operand_coordinate(operand, batch_axis, position) * lengths->shape.stride[axis];
    }

    const double length = sec_array(&run->values, lengths)[sequence];
    return (double)sec_operand_coordinate(operand, time_axis, position) >= length;
}

static void zero_upstream_in_padding(const sec_case_run *run, const sec_operand *lengths, const sec_arrays *arguments) {
    SEC_EACH (dout, run->dout) {
        double *values = sec_array(arguments, dout);
        for (int64_t i = 0; i < dout->count; i++)
            if (is_padding(run, lengths, dout, i)) values[i] = 0;
    }
}

static void change_inputs_in_padding(const sec_case_run *run, const sec_operand *lengths, const sec_arrays *arguments) {
    SEC_EACH (input, run->in) {
        if (!sec_spec_is_real(input->spec)) continue;
        double *values = sec_array(arguments, input);
        for (int64_t i = 0; i < input->count; i++) {
            const double other = PADDING_MAGNITUDE * sec_jitter(run->test_case->seed, (uint64_t)i);
            if (is_padding(run, lengths, input, i) && sec_spec_allows(input->spec, other)) values[i] = other;
        }
    }
}

/* Tests that changing the inputs in the padding changes no result outside it. */
static int check_padding(sec_case_run *run, sec_pool *pool, const sec_operand *lengths) {
    sec_arrays arguments = {0};
    sec_arrays before = {0};
    sec_arrays after = {0};
    SEC_TRY(sec_copy_arrays(&arguments, &run->values, run->arguments, pool));
    SEC_TRY(sec_allocate_arrays(&before, run->results, pool));
    SEC_TRY(sec_allocate_arrays(&after, run->results, pool));

    zero_upstream_in_padding(run, lengths, &arguments);
    SEC_TRY(sec_harness_run(&run->harness, &arguments, &before));
    change_inputs_in_padding(run, lengths, &arguments);
    SEC_TRY(sec_harness_run(&run->harness, &arguments, &after));

    SEC_EACH (result, run->results) {
        const double *expected = sec_array(&before, result);
        const double *got = sec_array(&after, result);
        const double bound = sec_variation_bound(run, result, expected);
        sec_mismatch mismatch = {.operand = result};
        for (int64_t i = 0; i < result->count; i++)
            if (!sec_same_value(expected[i], got[i], bound) && !is_padding(run, lengths, result, i))
                sec_mismatch_add(&mismatch, i);
        if (!mismatch.count) continue;

        sec_report_mismatch(run->finding, &mismatch, SEC_PADDING, "depends on the padding",
                            "it changes with inputs that lie past their sequence's length");
        sec_report_mismatch_values(run->finding, &mismatch, &after, &before, bound);
        return SEC_FOUND;
    }
    return 0;
}

/* One input element that is made NaN, and the outputs for that and for a finite move of it. */
typedef struct {
    const sec_operand *input;
    int64_t position;
    sec_arrays with_nan;
    sec_arrays with_move;
} nan_probe;

/* An output depends on the element if it changed with the move, and must then have become NaN. */
static int find_dropped_nan(sec_case_run *run, const nan_probe *probe) {
    SEC_EACH (output, run->out) {
        if (!sec_operand_is_float(output)) continue;
        const double *original = sec_array(&run->values, output);
        const double *with_nan = sec_array(&probe->with_nan, output);
        const double *with_move = sec_array(&probe->with_move, output);
        const double bound = sec_variation_bound(run, output, original);

        sec_mismatch mismatch = {.operand = output};
        for (int64_t i = 0; i < output->count; i++)
            if (!sec_same_value(with_move[i], original[i], bound) && !isnan(with_nan[i]))
                sec_mismatch_add(&mismatch, i);
        if (!mismatch.count) continue;

        char predicate[SEC_FINDING_TEXT_SIZE];
        SEC_PRINT(predicate, "drops a NaN in element %" PRId64 " of %s", probe->position, probe->input->name);
        return sec_report_mismatch(run->finding, &mismatch, SEC_NONFINITE, predicate,
                                   "the kernel declares SECANT_PROPAGATES_NAN");
    }
    return 0;
}

static int run_with_element(sec_case_run *run, const nan_probe *probe, double value, const sec_arrays *outputs) {
    double *element = &sec_array(&run->values, probe->input)[probe->position];
    const double original = *element;

    *element = value;
    const int status = sec_harness_run(&run->harness, &run->values, outputs);
    *element = original;
    return status;
}

static int check_nan_from_element(sec_case_run *run, sec_pool *pool, const sec_operand *input, int64_t position) {
    nan_probe probe = {.input = input, .position = position};
    SEC_TRY(sec_allocate_arrays(&probe.with_nan, run->out, pool));
    SEC_TRY(sec_allocate_arrays(&probe.with_move, run->out, pool));
    SEC_TRY(run_with_element(run, &probe, NAN, &probe.with_nan));

    const double original = sec_array(&run->values, input)[position];
    for (int sign = -1; sign <= 1; sign += 2) {
        const double moved = original + sign * (DEPENDENCE_MOVE + fabs(original));
        if (!sec_spec_allows(input->spec, moved)) continue;
        SEC_TRY(run_with_element(run, &probe, moved, &probe.with_move));
        SEC_TRY(find_dropped_nan(run, &probe));
    }
    return 0;
}

/* Tries a random element, and the last one, which a vector loop leaves to its remainder. */
static int check_nan_propagation(sec_case_run *run, sec_pool *pool, const sec_operand *input) {
    const uint64_t draw = sec_hash(run->test_case->seed, (uint64_t)input->tensor);
    SEC_TRY(check_nan_from_element(run, pool, input, (int64_t)(draw % (uint64_t)input->count)));
    return check_nan_from_element(run, pool, input, input->count - 1);
}

static bool has_accumulator(const sec_case_run *run) {
    SEC_EACH (din, run->din)
        if (din->spec->accumulates) return true;
    return false;
}

static int check_each_promise(sec_case_run *run, sec_pool *pool) {
    const secant_kernel *kernel = &run->subject->kernel;
    if (has_accumulator(run)) SEC_TRY(check_accumulation(run, pool));
    if (run->test_case->values != SEC_ORDINARY || run->elements > SEC_MOST_ELEMENTS_TO_REPEAT) return 0;

    /* Elements that share one place cannot be changed singly, or be zero in the padding alone. */
    if (run->test_case->layout == SEC_EXPANDED) return 0;

    const bool can_mask_upstream = run->test_case->layout != SEC_BROADCAST;
    const bool propagates_nan = kernel->flags & SECANT_PROPAGATES_NAN;
    SEC_EACH (input, run->in) {
        if (input->spec->content == SEC_LENGTH && can_mask_upstream) SEC_TRY(check_padding(run, pool, input));
        if (propagates_nan && sec_spec_is_real(input->spec)) SEC_TRY(check_nan_propagation(run, pool, input));
    }
    return 0;
}

int sec_check_promises(sec_case_run *run) {
    sec_pool pool = {0};
    const int status = check_each_promise(run, &pool);
    sec_pool_free(&pool);
    return status;
}
