#include "verify/resolution_summary.h"

#include "verify/checks/thresholds.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

const sec_sharpness *sec_sharpness_in(const sec_subject *subject, const sec_case_result *result, int tensor) {
    return tensor < subject->signature.inputs ? &result->din[tensor] : &result->out[tensor - subject->signature.inputs];
}

static bool is_resolved(const sec_sharpness *sharpness) {
    return sharpness->resolution < SEC_LOW_RESOLUTION;
}

bool sec_is_unjudged(const sec_sharpness *sharpness) {
    return !is_resolved(sharpness) && !sharpness->is_rightly_zero && !sharpness->is_absent;
}

/* Returns whether a case passed, and could have resolved its results. */
static bool could_resolve(const sec_sweep_record *record, int64_t c) {
    return record->results[c].verdict == SEC_PASS && sec_is_judged_on_its_own(record->subject, &record->cases[c]);
}

bool sec_is_too_often_unjudged(const sec_resolution_summary *summary) {
    if (summary->cases == 0 || summary->has_strange_integer) return true;

    /* With no resolved case, a result passes only as rightly zero, as the gradient of a bias before a norm is. */
    const double most_unjudged = summary->resolved ? SEC_MOST_UNJUDGED_CASES : SEC_MOST_UNJUDGED_CASES / 2;
    return (double)summary->unjudged > most_unjudged * (double)summary->cases;
}

static sec_limit most_named(const int64_t *votes) {
    sec_limit most = SEC_LIMITED_BY_DTYPE;
    for (sec_limit limit = 0; limit < SEC_LIMITS; limit++)
        if (votes[limit] > votes[most]) most = limit;
    return most;
}

sec_resolution_summary sec_summarise_resolutions(const sec_sweep_record *record, int tensor) {
    sec_resolution_summary summary = {.best_unresolved = INFINITY};
    int64_t limits_of_unjudged[SEC_LIMITS] = {0};
    int64_t limits_of_resolved[SEC_LIMITS] = {0};

    for (int64_t c = 0; c < record->count; c++) {
        if (!could_resolve(record, c) || record->cases[c].values != record->cases[0].values) continue;
        const sec_sharpness *sharpness = sec_sharpness_in(record->subject, &record->results[c], tensor);

        summary.cases++;
        if (is_resolved(sharpness)) {
            record->resolutions[summary.resolved++] = sharpness->resolution;
            summary.worst = fmax(summary.worst, sharpness->resolution);
            limits_of_resolved[sharpness->limit]++;
        } else {
            summary.best_unresolved = fmin(summary.best_unresolved, sharpness->resolution);
            summary.error_at_zero = fmax(summary.error_at_zero, sharpness->error_at_zero);
        }

        if (sec_is_unjudged(sharpness)) {
            summary.unjudged++;
            limits_of_unjudged[sharpness->limit]++;
            if (sharpness->limit == SEC_LIMITED_BY_STRANGE_INTEGER) summary.has_strange_integer = true;
        }
    }

    if (summary.resolved) summary.median = gsl_stats_median(record->resolutions, 1, (size_t)summary.resolved);
    summary.limit = most_named(sec_is_too_often_unjudged(&summary) ? limits_of_unjudged : limits_of_resolved);
    return summary;
}
