#include "verify/checks/contract.h"

#include "verify/checks/mismatch.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

/* These only choose the diagnosis of a kernel that has failed. A race with two equally likely outcomes repeats one of
 * them 16 times running once in 65,000 tries. A large case cannot afford so many. */
enum { RUNS_TO_SHOW_A_RACE = 16, RUNS_TO_SHOW_A_RACE_IN_LARGE_CASE = 3 };

static const double ADDED_ONE_TOLERANCE = 0.1;
static const double ADDED_ONE_ROUNDINGS = 64;

enum { SCATTER_RUNS = 4, SCATTER_PAIRS = SCATTER_RUNS * (SCATTER_RUNS - 1) / 2 };

static const char NOT_REPEATABLE[] = "changes from one call to the next on the same inputs";

static int run_on(sec_case_run *run, sec_prefill prefill, const sec_arrays *results) {
    run->harness.prefill = prefill;
    return sec_harness_run(&run->harness, &run->values, results);
}

/* Returns the first result that differs between two runs, with a count of 0 if none does. A result that may vary
 * differs only where it is finite in one run and not in the other. */
static sec_mismatch first_mismatch(const sec_case_run *run, const sec_arrays *a, const sec_arrays *b) {
    SEC_EACH (result, run->results) {
        const sec_mismatch mismatch = sec_find_mismatch(result, a, b, sec_may_vary(run, result) ? INFINITY : 0);
        if (mismatch.count) return mismatch;
    }
    return (sec_mismatch){0};
}

static int report_not_repeatable(sec_case_run *run, const sec_mismatch *mismatch, const sec_arrays *later_run) {
    sec_report_mismatch(
        run->finding, mismatch, SEC_NONDETERMINISTIC, NOT_REPEATABLE,
        "a race, or state kept between calls; if only the order of sums varies, declare SECANT_NONDETERMINISTIC");
    sec_report_mismatch_values(run->finding, mismatch, later_run, &run->values, 0);
    return SEC_FOUND;
}

/* Runs the kernel again and again on one prefill, and gives the first mismatch with an earlier run on the same. */
static int repeat_run(sec_case_run *run, sec_prefill prefill, int repeats, const sec_arrays *earlier,
                      const sec_arrays *repeated, sec_mismatch *mismatch) {
    *mismatch = (sec_mismatch){0};
    for (int repeat = 0; repeat < repeats && mismatch->count == 0; repeat++) {
        SEC_TRY(run_on(run, prefill, repeated));
        *mismatch = first_mismatch(run, earlier, repeated);
    }
    return 0;
}

/* Tells from a result on memory of NaN, of zeros and of ones how the kernel came to depend on that memory. */
static int report_prefill_dependence(sec_case_run *run, const sec_mismatch *mismatch, const sec_arrays *zeros_run,
                                     const sec_arrays *ones_run) {
    const sec_operand *result = mismatch->operand;
    const double *on_nan = sec_array(&run->values, result);
    const double *on_zeros = sec_array(zeros_run, result);
    const double *on_ones = sec_array(ones_run, result);

    int64_t unwritten = 0;
    int64_t added_to = 0;
    int64_t from_canaries = 0;
    for (int64_t i = 0; i < result->count; i++) {
        if (sec_same_value(on_nan[i], on_zeros[i], 0)) continue;
        const double tolerance = ADDED_ONE_TOLERANCE + ADDED_ONE_ROUNDINGS * result->precision.eps * fabs(on_zeros[i]);
        if (on_zeros[i] == 0 && on_ones[i] == 1) unwritten++;
        if (on_ones[i] != on_zeros[i] && sec_agree(on_ones[i] - on_zeros[i], 1, tolerance)) added_to++;

        /* The run on ones has the same canaries as the run on NaN, and nothing else in common with it. */
        if (isnan(on_ones[i]) || on_ones[i] == on_nan[i]) from_canaries++;
    }

    sec_finding *finding = run->finding;
    if (unwritten == mismatch->count)
        return sec_report_mismatch(finding, mismatch, SEC_UNWRITTEN, "is never written",
                                   "the buffer still holds what it held before the call");
    if (2 * added_to > mismatch->count) {
        const char *remedy = result->role == SEC_DIN
                                 ? "clear it first, or declare SECANT_ACCUMULATES, or :accumulates for this one"
                                 : "clear it first";
        return sec_report_mismatch(finding, mismatch, SEC_ACCUMULATION, "is added to what the buffer held", remedy);
    }
    if (2 * from_canaries > mismatch->count)
        return sec_report_mismatch(finding, mismatch, SEC_OVERRUN, "depends on memory outside the tensors",
                                   "it changes with the bytes that lie next to them");
    return sec_report_mismatch(finding, mismatch, SEC_UNWRITTEN,
                               "depends on memory that was read before it was written",
                               "it changes with what the workspace or a result held before the call");
}

/* The run on NaN and the run on zeros differ. Finds out whether that was chance, or the memory's contents. */
static int explain_mismatch(sec_case_run *run, sec_pool *pool, const sec_mismatch *mismatch,
                            const sec_arrays *zeros_run) {
    sec_arrays further_run = {0};
    SEC_TRY(sec_allocate_arrays(&further_run, run->results, pool));

    /* An element that still holds each prefill is plainly unwritten. Any other may come from a race. */
    const bool holds_nan = isnan(sec_array(&run->values, mismatch->operand)[mismatch->first]);
    const bool holds_zero = sec_array(zeros_run, mismatch->operand)[mismatch->first] == 0;
    if (!holds_nan || !holds_zero) {
        const bool is_large = run->elements > SEC_MOST_ELEMENTS_TO_REPEAT;
        const int repeats = is_large ? RUNS_TO_SHOW_A_RACE_IN_LARGE_CASE : RUNS_TO_SHOW_A_RACE;

        sec_mismatch again;
        SEC_TRY(repeat_run(run, SEC_PREFILL_NAN, repeats, &run->values, &further_run, &again));
        if (!again.count) SEC_TRY(repeat_run(run, SEC_PREFILL_ZEROS, repeats, zeros_run, &further_run, &again));
        if (again.count) return report_not_repeatable(run, mismatch, zeros_run);
    }

    SEC_TRY(run_on(run, SEC_PREFILL_ONES, &further_run));
    return report_prefill_dependence(run, mismatch, zeros_run, &further_run);
}

/* Returns the largest magnitude among the results and the arguments that have gradients. */
static double scale_of_case(const sec_case_run *run) {
    double scale = 0;
    SEC_EACH (result, run->results)
        scale = fmax(scale, sec_largest_magnitude(sec_array(&run->values, result), result->count));
    SEC_EACH (argument, run->arguments)
        if (sec_spec_has_gradient(argument->spec))
            scale = fmax(scale, sec_largest_magnitude(sec_array(&run->values, argument), argument->count));
    return scale;
}

double sec_scatter_bound(const sec_case_run *run, const sec_operand *result) {
    const double arithmetic_eps = sec_storage_precision(sec_compute_dtype(run->subject->kernel.dtype)).eps;
    const double cancellation = SEC_SCATTER_ROUNDINGS * arithmetic_eps * scale_of_case(run);
    const double largest = sec_largest_magnitude(sec_array(&run->values, result), result->count);
    return pow(result->precision.eps, SEC_SCATTER_EXPONENT) * largest + cancellation;
}

/* An output fails if any two runs are far apart. One rounding can carry a value over a kink, which gives a gradient two
 * states, so a gradient fails only if every run is far from every other. */
static int check_scatter_of(sec_case_run *run, const sec_operand *result, const sec_arrays *runs, double bound) {
    const int pairs_to_fail = result->role == SEC_DIN ? SCATTER_PAIRS : 1;
    int differing_pairs = 0;
    for (int later = 1; later < SCATTER_RUNS; later++) {
        for (int earlier = 0; earlier < later; earlier++) {
            const sec_mismatch mismatch = sec_find_mismatch(result, &runs[later], &runs[earlier], bound);
            if (mismatch.count) differing_pairs++;
            if (differing_pairs < pairs_to_fail) continue;

            sec_report_mismatch(run->finding, &mismatch, SEC_NONDETERMINISTIC, NOT_REPEATABLE,
                                "the order of sums cannot explain so much: a race, randomness, or state kept between "
                                "calls");
            sec_report_mismatch_values(run->finding, &mismatch, &runs[later], &runs[earlier], bound);
            return SEC_FOUND;
        }
    }
    return 0;
}

static bool are_all_alike(const sec_operand *result, const sec_arrays *runs) {
    for (int r = 1; r < SCATTER_RUNS; r++)
        if (sec_find_mismatch(result, &runs[r], &runs[0], 0).count) return false;
    return true;
}

/* The runs of a kernel that declares SECANT_NONDETERMINISTIC may round differently, but must still be close. */
static int check_scatter(sec_case_run *run, sec_pool *pool) {
    sec_arrays *runs = SEC_NEW(pool, sec_arrays, SCATTER_RUNS);
    if (!runs) return SEC_FAILED;
    for (int r = 0; r < SCATTER_RUNS; r++) {
        SEC_TRY(sec_allocate_arrays(&runs[r], run->results, pool));
        SEC_TRY(run_on(run, SEC_PREFILL_NAN, &runs[r]));
    }

    SEC_EACH (result, run->results) {
        if (!sec_operand_is_float(result) || are_all_alike(result, runs)) continue;
        SEC_TRY(check_scatter_of(run, result, runs, sec_scatter_bound(run, result)));
    }
    return 0;
}

/* A tensor with a stride of zero cannot hold the values that were generated for it, so the case takes what it holds. */
static void adopt_broadcast_upstream(sec_case_run *run) {
    SEC_EACH (dout, run->dout) {
        double *values = sec_array(&run->values, dout);
        sec_harness_set_dout(&run->harness, dout->index, values);
        sec_harness_get_dout(&run->harness, dout->index, values);
    }
}

static void adopt_expanded_inputs(sec_case_run *run) {
    SEC_EACH (input, run->in) {
        if (input->spec->in_place_with >= 0) continue;
        double *values = sec_array(&run->values, input);
        sec_harness_set_in(&run->harness, input->index, values);
        sec_harness_get_in(&run->harness, input->index, values);
    }
}

static bool has_scatter_test(const sec_case_run *run) {
    const bool is_nondeterministic = run->subject->kernel.flags & SECANT_NONDETERMINISTIC;
    return is_nondeterministic && run->test_case->values == SEC_ORDINARY;
}

/* The packed cases have looked for races. In another layout, two runs with the same bits are enough. */
static bool needs_more_runs_for_scatter(const sec_case_run *run, const sec_arrays *second_run) {
    const bool looks_for_races = run->test_case->layout == SEC_PACKED && !run->test_case->spares_repeats;
    return looks_for_races || !sec_have_same_results(run, &run->values, second_run);
}

static int compare_runs(sec_case_run *run, sec_pool *pool) {
    sec_arrays second_run = {0};
    SEC_TRY(sec_allocate_arrays(&second_run, run->results, pool));
    if (run->test_case->layout == SEC_BROADCAST) adopt_broadcast_upstream(run);
    if (run->test_case->layout == SEC_EXPANDED) adopt_expanded_inputs(run);

    SEC_TRY(run_on(run, SEC_PREFILL_NAN, &run->values));
    SEC_TRY(run_on(run, SEC_PREFILL_ZEROS, &second_run));
    sec_mismatch mismatch = first_mismatch(run, &run->values, &second_run);
    if (mismatch.count) return explain_mismatch(run, pool, &mismatch, &second_run);

    if (has_scatter_test(run)) return needs_more_runs_for_scatter(run, &second_run) ? check_scatter(run, pool) : 0;
    if (run->elements > SEC_MOST_ELEMENTS_TO_REPEAT || run->test_case->spares_repeats) return 0;

    SEC_TRY(repeat_run(run, SEC_PREFILL_NAN, SEC_REPEAT_RUNS, &run->values, &second_run, &mismatch));
    return mismatch.count ? report_not_repeatable(run, &mismatch, &second_run) : 0;
}

int sec_check_contract(sec_case_run *run) {
    sec_pool pool = {0};
    run->harness.checks_writes = true;
    const int status = compare_runs(run, &pool);

    run->harness.checks_writes = false;
    run->harness.prefill = SEC_PREFILL_NAN;
    sec_pool_free(&pool);
    return status;
}

int sec_check_repeatable(sec_case_run *run) {
    SEC_TRY(run_on(run, SEC_PREFILL_NAN, &run->values));

    if (has_scatter_test(run)) {
        for (int runs = 0; runs < RUNS_TO_SHOW_A_RACE; runs += SCATTER_RUNS) SEC_TRY(check_scatter(run, &run->pool));
        return 0;
    }

    sec_arrays repeated = {0};
    SEC_TRY(sec_allocate_arrays(&repeated, run->results, &run->pool));

    sec_mismatch mismatch;
    SEC_TRY(repeat_run(run, SEC_PREFILL_NAN, RUNS_TO_SHOW_A_RACE, &run->values, &repeated, &mismatch));
    return mismatch.count ? report_not_repeatable(run, &mismatch, &repeated) : 0;
}
