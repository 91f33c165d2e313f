#include "verify/checks/ties.h"

#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    double value; /* of the input */
    int64_t position;
} element;

/* The elements that have one value. */
typedef struct {
    const element *first;
    const element *end;
} tie;

static int by_value(const void *a, const void *b) {
    const double first = ((const element *)a)->value;
    const double second = ((const element *)b)->value;
    return (first > second) - (first < second);
}

void sec_tie_measurements_close(sec_tie_measurements *measurements) {
    sec_noise_measurement_close(&measurements->breaking);
    sec_noise_measurement_close(&measurements->keeping);
}

static const double *expected_of(const sec_tie_study *study) {
    return sec_array(study->usual->perturber.expected, study->gradient);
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

/* Returns whether the reference's gradient jumps in a tie when that is broken. */
static bool matters(const sec_tie_study *study, tie group) {
    if (group.end - group.first < 2) return false;

    for (const element *member = group.first; member < group.end; member++)
        if (jumps_in(study, &study->measurements->breaking, member->position)) return true;
    return false;
}

static bool is_shared_otherwise(const sec_tie_study *study, tie group) {
    const double *expected = expected_of(study);
    for (const element *member = group.first; member < group.end; member++) {
        const int64_t i = member->position;
        if (fabs(study->got[i] - expected[i]) > SEC_LEAST_JUMP * fabs(expected[i])) return true;
    }
    return false;
}

/* Returns the fraction of a relative error that shows in the tie's sum, in which shares of either sign cancel. */
static double merge(sec_tie_study *study, tie group) {
    const double *expected = expected_of(study);
    double error = 0;
    double sum = 0;
    double magnitude = 0;
    for (const element *member = group.first; member < group.end; member++) {
        const int64_t i = member->position;
        error += study->got[i] - expected[i];
        sum += expected[i];
        magnitude += fabs(expected[i]);
    }
    if (!(magnitude > 0) || !isfinite(error)) return 1;

    for (const element *member = group.first; member < group.end; member++) {
        const int64_t i = member->position;
        study->merged[i] = expected[i] + error * fabs(expected[i]) / magnitude;
        study->is_merged[i] = true;
    }
    return fabs(sum) / magnitude;
}

static void merge_ties(sec_tie_study *study, const element *sorted, int64_t count) {
    const double *expected = expected_of(study);
    double signal = 0;
    double full_signal = 0;

    for (tie group = {.first = sorted}; group.first < sorted + count; group.first = group.end) {
        group.end = group.first + 1;
        while (group.end < sorted + count && group.end->value == group.first->value) group.end++;

        double shown = 1;
        if (matters(study, group)) {
            study->do_ties_matter = true;
            if (is_shared_otherwise(study, group)) shown = merge(study, group);
        }

        for (const element *member = group.first; member < group.end; member++) {
            if (expected[member->position] == 0) continue;
            signal += shown * shown;
            full_signal++;
        }
    }
    study->blunting = full_signal > 0 ? sqrt(full_signal / signal) : 1;
}

static int measure_once(sec_noise_measurement *measurement, const sec_perturber *setup) {
    return measurement->runs > 0 ? 0 : sec_noise_measurement_open(measurement, setup);
}

static int find_ties(sec_tie_study *study) {
    const int64_t count = study->gradient->count;
    element *sorted = SEC_NEW(&study->pool, element, count);
    study->merged = SEC_NEW(&study->pool, double, count);
    study->is_merged = SEC_NEW(&study->pool, bool, count);
    if (study->pool.failed) return SEC_FAILED;
    memcpy(study->merged, study->got, (size_t)count * sizeof *study->merged);

    const double *x = study->usual->perturber.arguments->in[study->gradient->index];
    int64_t numbers = 0;
    for (int64_t i = 0; i < count; i++) {
        if (isnan(x[i])) continue;
        sorted[numbers] = (element){.value = x[i], .position = i};
        numbers++;
    }
    qsort(sorted, (size_t)numbers, sizeof *sorted, by_value);

    merge_ties(study, sorted, numbers);
    return 0;
}

int sec_study_ties(sec_tie_study *study) {
    study->typical = sec_typical_magnitude(expected_of(study), study->gradient->count);
    if (!has_any_jump(study)) return 0;

    sec_perturber breaking = sec_perturber_like(&study->usual->perturber);
    breaking.source = SEC_BREAKS_TIES;
    SEC_TRY(measure_once(&study->measurements->breaking, &breaking));
    SEC_TRY(find_ties(study));
    if (!study->do_ties_matter) return 0;

    sec_perturber keeping = sec_perturber_like(&study->usual->perturber);
    keeping.keeps_ties = true;
    return measure_once(&study->measurements->keeping, &keeping);
}

int sec_report_wrong_shares(sec_finding *finding, const sec_operand *gradient) {
    sec_found_in(finding, gradient, SEC_ACCUMULATION, "is wrong where elements tie");
    sec_finding_why(finding, SEC_ACCUMULATION, SEC_CERTAIN,
                    "the shares of tied elements do not add up to one gradient");
    return SEC_FOUND;
}
