#include "verify/checks/reference.h"

#include "core/compare.h"
#include "ops/op.h"
#include "verify/checks/noise_measurement.h"
#include "verify/checks/sharpness.h"
#include "verify/checks/thresholds.h"
#include "verify/checks/ties.h"
#include "verify/compare/fp8_result.h"
#include "verify/diagnose/explain.h"

#include <stdlib.h>

/* The functions that a kernel is judged by. */
typedef struct {
    const secant_kernel *wide;
    const secant_kernel *native; /* or NULL */
    sec_rounding_source source;
} references;

typedef struct {
    sec_case_run *run;
    sec_rounding_source source;
    sec_harness wide;
    sec_harness native; /* not open if there is no such reference */
    bool judges_gradients;

    sec_arrays kernel;     /* the arguments, and the kernel's results for them */
    sec_arrays expected;   /* the reference's results for them */
    bool has_all_upstream; /* no upstream gradient has been set to zero; only then is the sharpness recorded */

    sec_noise_measurement measurement;
    sec_tie_measurements of_ties;
    sec_pool pool;
} reference_check;

/* The diagnosis needs a bound for each element. Beside gross errors that is a wide one, so that rounding does not blur
 * their pattern. */
static int report_wrong_result(reference_check *check, const sec_noise_measurement *measurement,
                               const sec_operand *result) {
    const double *got = sec_array(&check->kernel, result);
    const double *expected = sec_array(&check->expected, result);
    const double *noise = measurement->noise.of_element;
    double *bound = SEC_NEW(&check->pool, double, result->count);
    if (!bound) return SEC_FAILED;

    double worst_error = 0;
    for (int64_t i = 0; i < result->count; i++)
        worst_error = fmax(worst_error, sec_error(got[i], expected[i]) / noise[i]);

    const sec_precision_class kind = measurement->expected.precision.kind;
    const bool is_gross = worst_error > 2 * SEC_WORST_LIMIT[kind];
    const double deviations = is_gross ? SEC_WORST_LIMIT[kind] / 2 : SEC_RMS_LIMIT[kind];
    for (int64_t i = 0; i < result->count; i++) bound[i] = noise[i] * deviations;

    const sec_wrong_result wrong = {
        .operand = result, .got = got, .expected = expected, .bound = bound, .arguments = &check->kernel};
    return sec_explain(check->run, &wrong);
}

/* Among the few distinct values of a stress case, rounding does not average out. Nor does the error of a table or an
 * iteration, which a declared accuracy allows. */
static bool can_show_factor(const sec_case_run *run, const sec_operand *result) {
    const bool is_ordinary = run->test_case->values == SEC_ORDINARY && run->test_case->layout != SEC_EXPANDED;
    return is_ordinary && sec_operand_is_float(result) && sec_precision_declared_for(run)->accuracy == 0;
}

/* One result as it is judged. */
typedef struct {
    const sec_operand *result;
    const double *got;
    sec_noise_measurement *measurement;
    sec_noise_score score;
} judged_result;

/* Records the sharpness of a result that has passed. A closer look at a blunt one may still show it to be wrong. */
static int record_sharpness(reference_check *check, const judged_result *judged) {
    if (!check->has_all_upstream) return 0;
    sec_sharpness_study study = {.measurement = judged->measurement, .result = judged->result, .got = judged->got};

    SEC_TRY(sec_study_sharpness(&study, &judged->score, sec_sharpness_of(check->run, judged->result)));
    if (!study.has_lost_gradient) return 0;
    return report_wrong_result(check, judged->measurement->conditioning, judged->result);
}

static int score_result(reference_check *check, judged_result *judged) {
    sec_noise_score *score = &judged->score;
    SEC_TRY(sec_noise_measurement_score(judged->measurement, judged->result, judged->got, score));

    if (sec_within(score->bound_fraction, 1) && !sec_operand_is_float(judged->result))
        return sec_noise_measurement_match_integers(judged->measurement, judged->result, judged->got, score);

    if (sec_within(score->bound_fraction, 1) && can_show_factor(check->run, judged->result)) {
        double of_factor;
        SEC_TRY(sec_noise_measurement_score_factor(judged->measurement, judged->result, judged->got, &of_factor));
        score->bound_fraction = fmax(score->bound_fraction, of_factor);
    }
    return 0;
}

/* Enters a score in the case's result, and returns whether it passes. */
static bool record_score(const reference_check *check, const judged_result *judged) {
    sec_case_result *case_result = check->run->result;
    case_result->bound_fraction = fmax(case_result->bound_fraction, judged->score.bound_fraction);
    if (check->has_all_upstream) *sec_sharpness_of(check->run, judged->result) = judged->score.sharpness;
    return sec_within(judged->score.bound_fraction, 1);
}

/* The ties are blamed if the gradient passes without them. Otherwise the other elements show the fault. */
static int report_among_ties(reference_check *check, sec_tie_study *ties, judged_result *judged) {
    const sec_operand *gradient = judged->result;
    sec_unmerge_ties_without_gradient(ties, judged->measurement->noise.of_element);
    const int64_t worst = sec_forgive_merged_ties(ties, judged->measurement->noise.of_element);
    SEC_TRY(score_result(check, judged));

    if (sec_within(judged->score.bound_fraction, 1)) {
        const double deviations = SEC_RMS_LIMIT[judged->measurement->expected.precision.kind];
        const double bound = deviations * judged->measurement->noise.of_element[worst];
        return sec_report_wrong_tie(check->run->finding, ties, worst, bound);
    }

    /* The diagnosis sees the kernel's own shares, and must pass over them. */
    for (int64_t i = 0; i < gradient->count; i++)
        if (ties->sums_of[i]) judged->measurement->noise.of_element[i] = INFINITY;
    return report_wrong_result(check, judged->measurement, gradient);
}

/* Elements may be equal by chance, and have gradients so steep that breaking the tie moves them. A merge then puts the
 * rounding error of a large gradient on a small one. Shares that are the reference's own need no merge. */
static int prefer_unmerged(reference_check *check, sec_tie_study *ties, judged_result *judged) {
    if (sec_within(judged->score.bound_fraction, 1) || ties->merged_elements == 0) return 0;

    judged_result unmerged = {.result = judged->result, .got = ties->got, .measurement = judged->measurement};
    SEC_TRY(score_result(check, &unmerged));
    if (!sec_within(unmerged.score.bound_fraction, 1)) return 0;

    *judged = unmerged;
    ties->merged_elements = 0;
    ties->lost_elements = 0;
    return 0;
}

static int judge_among_ties(reference_check *check, sec_tie_study *ties) {
    judged_result judged = {.result = ties->gradient, .got = ties->merged, .measurement = &check->of_ties.keeping};
    SEC_TRY(score_result(check, &judged));
    SEC_TRY(prefer_unmerged(check, ties, &judged));
    if (!record_score(check, &judged)) return report_among_ties(check, ties, &judged);
    SEC_TRY(record_sharpness(check, &judged));
    if (!check->has_all_upstream) return 0;

    sec_sharpness *sharpness = sec_sharpness_of(check->run, ties->gradient);
    sharpness->resolution *= sec_blunting_by_ties(ties);
    sharpness->tied_elements = ties->merged_elements;
    if (sharpness->limit == SEC_LIMITED_BY_DTYPE && ties->merged_elements) sharpness->limit = SEC_LIMITED_BY_TIES;
    return 0;
}

/* Gives a result's values as they are to be judged. */
static int values_to_judge(reference_check *check, const sec_operand *result, const double **values) {
    const double *got = sec_array(&check->kernel, result);
    *values = got;
    if (!sec_is_fp8(result->shape.dtype)) return 0;

    const double *expected = sec_array(&check->expected, result);
    double *unrounded = SEC_NEW(&check->pool, double, result->count);
    if (!unrounded) return SEC_FAILED;

    for (int64_t i = 0; i < result->count; i++)
        unrounded[i] = sec_before_rounding(got[i], expected[i], result->shape.dtype);
    *values = unrounded;
    return 0;
}

/* The diagnosis sees the kernel's own values, and must pass over those that only their rounding has moved. */
static void allow_for_rounding_to_fp8(reference_check *check, const judged_result *judged) {
    const double *got = sec_array(&check->kernel, judged->result);
    const double *expected = sec_array(&check->expected, judged->result);
    double *noise = judged->measurement->noise.of_element;

    for (int64_t i = 0; i < judged->result->count; i++)
        if (sec_agree(judged->got[i], expected[i], noise[i])) noise[i] = fmax(noise[i], sec_error(got[i], expected[i]));
}

static int judge_by_element(reference_check *check, const sec_operand *result) {
    const bool is_fp8 = sec_is_fp8(result->shape.dtype);
    judged_result judged = {.result = result, .measurement = &check->measurement};
    SEC_TRY(values_to_judge(check, result, &judged.got));
    SEC_TRY(score_result(check, &judged));

    if (!record_score(check, &judged)) {
        if (is_fp8) allow_for_rounding_to_fp8(check, &judged);
        return report_wrong_result(check, &check->measurement, result);
    }
    SEC_TRY(record_sharpness(check, &judged));

    sec_sharpness *sharpness = sec_sharpness_of(check->run, result);
    if (is_fp8) sharpness->resolution = fmax(sharpness->resolution, sec_fp8_resolution(result->shape.dtype));
    return 0;
}

static int judge_result(reference_check *check, const sec_operand *result) {
    const bool is_users = check->source == SEC_ROUNDS_ON_REQUEST || check->source == SEC_ROUNDS_UNSEEN;
    const bool may_have_ties = is_users || sec_op_traits_of(check->run->subject->kernel.op).selects;
    if (result->role != SEC_DIN || !may_have_ties) return judge_by_element(check, result);

    sec_tie_study ties = {
        .usual = &check->measurement,
        .measurements = &check->of_ties,
        .gradient = result,
        .got = sec_array(&check->kernel, result),
    };
    int status = sec_study_ties(&ties);
    if (!status) status = ties.do_ties_matter ? judge_among_ties(check, &ties) : judge_by_element(check, result);

    sec_pool_free(&ties.pool);
    return status;
}

/* When a fault is to be explained, this goes on past the first wrong result, since another may show it more clearly. */
static int judge_each(reference_check *check, sec_operands results) {
    int found = 0;
    SEC_EACH (result, results) {
        const int status = judge_result(check, result);
        if (status == SEC_FOUND && check->run->test_case->explains)
            found = status;
        else if (status)
            return status;
    }
    return found;
}

static sec_precision coarsest_among(const sec_case_run *run, sec_operands operands) {
    sec_precision coarsest = {0};
    SEC_EACH (operand, operands)
        if (sec_operand_is_float(operand)) coarsest = sec_coarser_precision(coarsest, sec_rounding_of(run, operand));
    return coarsest;
}

/* On the way to some results, a kernel may keep values in the narrowest type that one of those results has. So f32
 * outputs are held to f32, whatever the inputs are. Integers, such as indices, go by the inputs. */
static sec_precision intermediate_precision(const sec_case_run *run, sec_operands results) {
    const sec_precision of_results = coarsest_among(run, results);
    return of_results.eps > 0 ? of_results : coarsest_among(run, run->in);
}

/* Makes a first measurement of the noise of some results, which start with the outputs. */
static int measure_noise(reference_check *check, sec_operands results) {
    const sec_perturber setup = {
        .run = check->run,
        .source = check->source,
        .wide = &check->wide,
        .native = check->native.subject ? &check->native : NULL,
        .results = results,
        .intermediate = intermediate_precision(check->run, results),
        .arguments = &check->kernel,
        .expected = &check->expected,
    };

    sec_noise_measurement_close(&check->measurement);
    sec_tie_measurements_close(&check->of_ties);
    return sec_noise_measurement_open(&check->measurement, &setup);
}

/* A fault in the gradient from a small output may drown in that from a large one, so each output also gets a turn with
 * the other upstream gradients at zero. */
static int judge_each_upstream_alone(reference_check *check) {
    sec_case_run *run = check->run;
    SEC_TRY(sec_allocate_arrays(&check->kernel, run->results, &check->pool));
    check->has_all_upstream = false;

    SEC_EACH (chosen, run->dout) {
        SEC_EACH (dout, run->dout)
            sec_set_array(&check->kernel, dout, dout == chosen ? sec_array(&run->values, dout) : NULL);

        SEC_TRY(sec_harness_run(&run->harness, &check->kernel, &check->kernel));
        SEC_TRY(sec_harness_run(&check->wide, &check->kernel, &check->expected));
        SEC_TRY(measure_noise(check, run->results));
        SEC_TRY(judge_each(check, run->din));
    }
    return 0;
}

static int judge_results(reference_check *check) {
    sec_case_run *run = check->run;
    SEC_TRY(sec_harness_run(&check->wide, &check->kernel, &check->expected));

    /* The same runs serve outputs and gradients, unless a gradient is narrower than every output. */
    const bool shares_runs = check->judges_gradients &&
                             intermediate_precision(run, run->out).eps == intermediate_precision(run, run->results).eps;
    SEC_TRY(measure_noise(check, shares_runs ? run->results : run->out));
    SEC_TRY(judge_each(check, run->out));
    if (!check->judges_gradients) return 0;

    if (!shares_runs) SEC_TRY(measure_noise(check, run->results));
    SEC_TRY(judge_each(check, run->din));

    if (sec_operand_count(run->dout) < 2 || !sec_case_run_has_kernel(run)) return 0;
    if (run->elements > SEC_MOST_ELEMENTS_FOR_SINGLE_OUTPUTS) return 0;
    return judge_each_upstream_alone(check);
}

static int open_check(reference_check *check, const references *chosen, sec_judged_results judged) {
    sec_case_run *run = check->run;
    sec_case packed = *run->test_case;
    packed.layout = SEC_PACKED;
    SEC_TRY(sec_harness_open(&check->wide, run->subject, chosen->wide, &packed, run->result));
    if (chosen->native) SEC_TRY(sec_harness_open(&check->native, run->subject, chosen->native, &packed, run->result));

    check->source = chosen->source;
    check->judges_gradients = judged == SEC_OUTPUTS_AND_GRADIENTS && check->wide.has_backward;
    check->kernel = run->values;
    check->has_all_upstream = true;
    return sec_allocate_arrays(&check->expected, check->judges_gradients ? run->results : run->out, &check->pool);
}

static int check_against(sec_case_run *run, const references *chosen, sec_judged_results judged) {
    reference_check *check = SEC_NEW(&run->pool, reference_check, 1);
    if (!check) return SEC_FAILED;
    check->run = run;

    int status = open_check(check, chosen, judged);
    if (!status) status = judge_results(check);

    sec_noise_measurement_close(&check->measurement);
    sec_tie_measurements_close(&check->of_ties);
    sec_harness_close(&check->native);
    sec_harness_close(&check->wide);
    sec_pool_free(&check->pool);
    return status;
}

static references references_of(const sec_subject *subject) {
    if (sec_subject_has_built_in_reference(subject))
        return (references){subject->wide_reference, subject->native_reference, SEC_ROUNDS_BUILT_IN};

    const bool imitates = subject->kernel.flags & SECANT_IMITATES_ROUNDING;
    const secant_kernel *native = &subject->user_native_reference;
    return (references){
        .wide = &subject->user_reference,
        .native = native->forward ? native : NULL,
        .source = imitates ? SEC_ROUNDS_ON_REQUEST : SEC_ROUNDS_UNSEEN,
    };
}

int sec_check_against_reference(sec_case_run *run, sec_judged_results judged) {
    const references chosen = references_of(run->subject);
    return check_against(run, &chosen, judged);
}

int sec_check_against_packed(sec_case_run *run) {
    const references itself = {.wide = &run->subject->kernel, .source = SEC_ROUNDS_AS_KERNEL};
    const int status = check_against(run, &itself, SEC_OUTPUTS_AND_GRADIENTS);

    SEC_EACH (result, run->results) *sec_sharpness_of(run, result) = (sec_sharpness){.resolution = INFINITY};
    return status;
}

/* Only a built-in reference is known to have a true backward pass, without the test in autograd.h. */
int sec_check_other_results(const sec_case_run *run, const sec_arrays *results, sec_finding *finding) {
    sec_case_result *case_result = malloc(sizeof *case_result);
    if (!case_result) return SEC_FAIL("out of memory");
    sec_reset_case_result(case_result);

    /* With no harness, the diagnosis makes no calls, which would not show how these results came about. */
    sec_case_run other = *run;
    sec_case test_case = *run->test_case;
    test_case.explains = false;
    test_case.saves = false;
    other.test_case = &test_case;
    other.result = case_result;
    other.finding = &case_result->finding;
    other.harness = (sec_harness){0};
    other.pool = (sec_pool){0};
    SEC_EACH (result, run->results) sec_set_array(&other.values, result, sec_array(results, result));

    const int status = sec_subject_has_built_in_reference(run->subject)
                           ? sec_check_against_reference(&other, SEC_OUTPUTS_AND_GRADIENTS)
                           : sec_check_against_packed(&other);
    *finding = case_result->finding;

    sec_pool_free(&other.pool);
    free(case_result);
    return status;
}
