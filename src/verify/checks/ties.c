#include "verify/checks/ties.h"

#include "core/text.h"
#include "verify/checks/thresholds.h"
#include "verify/checks/tie_groups.h"
#include "verify/compare/magnitude.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The runs that show where gradient flows. So many are likely to let each element of a small tie win. */
enum { FLOW_RUNS = 16, FIRST_FLOW_RUN = 300 };

/* The fraction of a typical gradient below which a flow is rounding. */
static const double LEAST_FLOW = 0.01;

/* The size of a shift, as a fraction of the random moves. It is small because its smooth effects on a tie's elements
 * add up, and would look like a flow of gradient. */
static const double SHIFT_FRACTION = 1. / 64;

void sec_tie_measurements_close(sec_tie_measurements *measurements) {
    sec_noise_measurement_close(&measurements->breaking);
    sec_noise_measurement_close(&measurements->keeping);
}

static int measure_once(sec_noise_measurement *measurement, const sec_perturber *setup) {
    return measurement->runs > 0 ? 0 : sec_noise_measurement_open(measurement, setup);
}

static const double *expected_of(const sec_tie_study *study) {
    return sec_array(study->usual->perturber.expected, study->gradient);
}

static const double *input_of(const sec_tie_study *study) {
    return study->usual->perturber.arguments->in[study->gradient->index];
}

static bool is_jump(const sec_tie_study *study, int64_t i, double change) {
    return fabs(change) > SEC_LEAST_JUMP * SEC_MAX(fabs(expected_of(study)[i]), study->typical);
}

static bool jumps_in(const sec_tie_study *study, const sec_noise_measurement *measurement, int64_t i) {
    return is_jump(study, i, sqrt(sec_array(&measurement->squared_errors, study->gradient)[i] / measurement->runs));
}

static bool has_any_jump(const sec_tie_study *study) {
    const double *expected = expected_of(study);
    for (int64_t i = 0; i < study->gradient->count; i++)
        if (is_jump(study, i, study->got[i] - expected[i]) || jumps_in(study, study->usual, i)) return true;
    return false;
}

/* Two shares of a tie may be close, so within one any change counts that is more than a rounding. */
static bool is_beyond_rounding(const sec_tie_study *study, int64_t i, double change) {
    return fabs(change) > study->gradient->precision.eps * fabs(expected_of(study)[i]);
}

/* Returns whether the reference's gradient changes in a tie when that is broken. */
static bool matters(const sec_tie_study *study, sec_tie tie) {
    const sec_noise_measurement *breaking = &study->measurements->breaking;
    const double *squared_errors = sec_array(&breaking->squared_errors, study->gradient);
    if (tie.end - tie.first < 2) return false;

    for (const sec_tied_element *member = tie.first; member < tie.end; member++) {
        const double change = sqrt(squared_errors[member->position] / breaking->runs);
        if (is_beyond_rounding(study, member->position, change)) return true;
    }
    return false;
}

/* Returns whether the kernel gives some element of a tie another share than the reference does. */
static bool is_shared_otherwise(const sec_tie_study *study, sec_tie tie) {
    for (const sec_tied_element *member = tie.first; member < tie.end; member++) {
        const int64_t i = member->position;
        if (is_beyond_rounding(study, i, study->got[i] - expected_of(study)[i])) return true;
    }
    return false;
}

static bool has_both_signs(sec_tie tie) {
    for (const sec_tied_element *member = tie.first; member < tie.end; member++)
        if (member->sign != tie.first->sign) return true;
    return false;
}

static void merge_if_needed(sec_tie_study *study, sec_tie tie) {
    if (!matters(study, tie) || !is_shared_otherwise(study, tie)) return;

    const double *expected = expected_of(study);
    double error = 0;
    double sum = 0;
    double magnitude = 0;
    double of_kernel = 0;
    for (const sec_tied_element *member = tie.first; member < tie.end; member++) {
        const int64_t i = member->position;
        error += member->sign * (study->got[i] - expected[i]);
        sum += member->sign * expected[i];
        magnitude += fabs(expected[i]);
        of_kernel += fabs(study->got[i]);
    }

    /* The reference has no gradient in a tie on a kink, or where those of two windows cancel in one element. */
    const bool cancels_alike = fabs(error) <= study->gradient->precision.eps * of_kernel;
    if (!(magnitude > 0 || cancels_alike) || !isfinite(error)) return;

    sec_tie_sums *sums = study->next_sums;
    study->next_sums++;
    *sums = (sec_tie_sums){
        .elements = tie.end - tie.first,
        .has_both_signs = has_both_signs(tie),
        .got = sum + error,
        .expected = sum,
        .magnitude = magnitude,
    };

    for (const sec_tied_element *member = tie.first; member < tie.end; member++) {
        const int64_t i = member->position;
        study->merged[i] = magnitude > 0 ? expected[i] + member->sign * error * fabs(expected[i]) / magnitude : 0;
        study->sums_of[i] = sums;
        study->merged_elements++;
        if (expected[i] != 0) study->lost_elements += 1 - pow(sum / magnitude, 2);
    }
}

/* Adds up each element's gains over some runs. Each run has another weight, so that gains do not cancel by chance. */
static int measure_gains(sec_tie_study *study, const sec_tie_flow *flow) {
    sec_perturber *perturber = &study->measurements->breaking.perturber;
    const double *expected = expected_of(study);

    for (int r = 0; r < FLOW_RUNS; r++) {
        SEC_TRY(sec_perturbed_run(perturber, (sec_perturbation){.number = FIRST_FLOW_RUN + r, .roundings = 1}));

        const double *perturbed = sec_array(&perturber->values, study->gradient);
        for (int k = 0; k < SEC_GAIN_SUMS; k++) {
            const double weight = sec_jitter(FIRST_FLOW_RUN + (uint64_t)k, (uint64_t)r);
            for (int64_t i = 0; i < study->gradient->count; i++)
                flow->gain[k][i] += weight * (perturbed[i] - expected[i]);
        }
    }
    return 0;
}

/* Shifting the whole input down and then up lets each sign win a tie between a and -a once. */
static int measure_gain_by_shift(sec_tie_study *study, const sec_tie_flow *flow) {
    sec_perturber *perturber = &study->measurements->breaking.perturber;

    for (int direction = -1; direction <= 1; direction += 2) {
        const sec_perturbation shift = {.roundings = direction * SHIFT_FRACTION, .shifts = true};
        SEC_TRY(sec_perturbed_run(perturber, shift));

        const double *shifted = sec_array(&perturber->values, study->gradient);
        for (int64_t i = 0; i < study->gradient->count; i++) flow->gain_by_shift[i] += direction * shifted[i];
    }
    return 0;
}

/* Moves a tie to the end of a list, which may lie over the start of the tie's own. */
static void append(sec_tie *list, sec_tie tie) {
    memmove(list->end, tie.first, (size_t)(tie.end - tie.first) * sizeof *tie.first);
    list->end += tie.end - tie.first;
}

/* A flow that is too small to keep two elements in one tie moves their gradients all the same. */
static void forgive_least_flows(sec_tie_study *study, sec_tie all, double least) {
    const sec_noise_measurement *breaking = &study->measurements->breaking;
    const double *squared_errors = sec_array(&breaking->squared_errors, study->gradient);
    const double *expected = expected_of(study);

    for (const sec_tied_element *member = all.first; member < all.end; member++) {
        const int64_t i = member->position;
        const double error = fabs(study->got[i] - expected[i]);
        const bool moves_so_far = sqrt(squared_errors[i] / breaking->runs) > SEC_LEAST_JUMP * error;
        if (!study->sums_of[i] && error < least && moves_so_far) study->merged[i] = expected[i];
    }
}

/* Equal elements whose gradient does not add up even in the reference lie on a kink too, and cannot be divided. */
static int merge_ties(sec_tie_study *study, sec_tie all) {
    sec_tie_flow flow = {.least = LEAST_FLOW * study->typical};
    for (int k = 0; k < SEC_GAIN_SUMS; k++) flow.gain[k] = SEC_NEW(&study->pool, double, study->gradient->count);
    flow.gain_by_shift = SEC_NEW(&study->pool, double, study->gradient->count);
    if (study->pool.failed) return SEC_FAILED;

    SEC_TRY(measure_gains(study, &flow));
    SEC_TRY(measure_gain_by_shift(study, &flow));

    sec_tie divisible = {.first = all.first, .end = all.first};
    SEC_EACH_TIE (tie, all) {
        if (sec_tie_keeps_gradient(tie, &flow))
            append(&divisible, tie);
        else
            merge_if_needed(study, tie);
    }

    sec_divide_ties(divisible, &study->gradient->shape, &flow);
    SEC_EACH_TIE (tie, divisible) merge_if_needed(study, tie);
    forgive_least_flows(study, divisible, flow.least);
    return 0;
}

/* Lists the elements of the ties that matter, by value. */
static int list_ties(sec_tie_study *study, sec_tie *list) {
    sec_tied_element *elements = SEC_NEW(&study->pool, sec_tied_element, study->gradient->count);
    if (!elements) return SEC_FAILED;

    const double *x = input_of(study);
    sec_tie all = {.first = elements, .end = elements};
    for (int64_t i = 0; i < study->gradient->count; i++) {
        if (isnan(x[i])) continue;
        *all.end = (sec_tied_element){.value = fabs(x[i]), .sign = x[i] < 0 ? -1 : 1, .position = i};
        all.end++;
    }
    sec_sort_into_ties(all);

    *list = (sec_tie){.first = elements, .end = elements};
    SEC_EACH_TIE (tie, all)
        if (matters(study, tie)) append(list, tie);
    return 0;
}

int sec_study_ties(sec_tie_study *study) {
    const int64_t count = study->gradient->count;
    study->typical = sec_typical_magnitude(expected_of(study), count);
    if (!has_any_jump(study)) return 0;

    sec_perturber breaking = sec_perturber_like(&study->usual->perturber);
    breaking.source = SEC_BREAKS_TIES;
    SEC_TRY(measure_once(&study->measurements->breaking, &breaking));

    sec_tie ties;
    SEC_TRY(list_ties(study, &ties));
    study->do_ties_matter = ties.end > ties.first;
    if (!study->do_ties_matter) return 0;

    study->merged = SEC_NEW(&study->pool, double, count);
    study->sums_of = SEC_NEW(&study->pool, const sec_tie_sums *, count);
    study->next_sums = SEC_NEW(&study->pool, sec_tie_sums, (ties.end - ties.first) / 2);
    if (study->pool.failed) return SEC_FAILED;
    memcpy(study->merged, study->got, (size_t)count * sizeof *study->merged);
    if (is_shared_otherwise(study, ties)) SEC_TRY(merge_ties(study, ties));

    sec_perturber keeping = sec_perturber_like(&study->usual->perturber);
    keeping.keeps_ties = true;
    return measure_once(&study->measurements->keeping, &keeping);
}

double sec_blunting_by_ties(const sec_tie_study *study) {
    double elements = 0;
    for (int64_t i = 0; i < study->gradient->count; i++) elements += expected_of(study)[i] != 0;
    return study->lost_elements > 0 ? sqrt(elements / fmax(0, elements - study->lost_elements)) : 1;
}

void sec_unmerge_ties_without_gradient(sec_tie_study *study, const double *noise) {
    for (int64_t i = 0; i < study->gradient->count; i++) {
        const sec_tie_sums *sums = study->sums_of[i];

        /* An exact zero is that of a kink, or of shares that cancel. */
        if (!sums || sums->magnitude == 0 || sums->magnitude > noise[i]) continue;
        study->merged[i] = study->got[i];
        study->sums_of[i] = NULL;
    }
}

int64_t sec_forgive_merged_ties(sec_tie_study *study, const double *noise) {
    const double *expected = expected_of(study);
    int64_t worst = 0;
    double worst_error = 0;
    for (int64_t i = 0; i < study->gradient->count; i++) {
        if (!study->sums_of[i]) continue;

        const double error = fabs(study->merged[i] - expected[i]) / noise[i];
        if (error > worst_error) {
            worst_error = error;
            worst = i;
        }
        study->merged[i] = expected[i];
    }
    return worst;
}

int sec_report_wrong_shares(sec_finding *finding, const sec_operand *gradient) {
    sec_found_in(finding, gradient, SEC_ACCUMULATION, "is wrong where elements tie");
    sec_finding_why(finding, SEC_ACCUMULATION, SEC_CERTAIN,
                    "the shares of tied elements do not add up to one gradient");
    return SEC_FOUND;
}

int sec_report_wrong_tie(sec_finding *finding, const sec_tie_study *study, int64_t position, double bound) {
    sec_report_wrong_shares(finding, study->gradient);
    sec_finding_at(finding, &study->gradient->shape, position);
    finding->is_at_worst_tie = true;

    const sec_tie_sums *sums = study->sums_of[position];
    const double share = fabs(expected_of(study)[position]);
    if (!sums || share == 0) return SEC_FOUND;

    SEC_APPEND(finding->what, ", summed over %" PRId64 " tied elements", sums->elements);
    if (sums->has_both_signs) SEC_APPEND(finding->what, " with those of the opposite sign subtracted");

    const double sign = input_of(study)[position] < 0 ? -1 : 1;
    sec_finding_values(finding, sign * sums->got, sign * sums->expected, bound * sums->magnitude / share);
    return SEC_FOUND;
}
