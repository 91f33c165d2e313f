#include "verify/pace.h"

#include "core/clock.h"
#include "verify/exec/case_run.h"

#include <stdlib.h>

/* A case may take this part of the time that is left, so that one slow case does not crowd out many. */
static const double PART_OF_TIME_LEFT = 0.5;

/* A case that takes over this part of the time limit is slow. */
static const double PART_OF_LIMIT_IF_SLOW = 0.04;

/* After a failure, the search for further faults gets at most this part of the time limit. */
static const double PART_OF_LIMIT_AFTER_FAILURE = 0.3;

/* Essential cases go on for so many time limits, since a compiler may take long over each new layout. */
static const double LIMITS_FOR_ESSENTIAL_CASES = 50;

/* A variation of a failure may take this part of the time limit, or so many times as long as the failure did. */
static const double PART_OF_LIMIT_TO_RERUN = 0.05;
static const double FAILURES_TO_RERUN = 3;

/* At least this part of a case's time is taken to grow with its size. */
static const double LEAST_GROWING_PART = 0.05;

static double distance(const sec_pace *pace, const int64_t *dim, const int64_t *other) {
    double sum = 0;
    for (int d = 0; d < pace->signature->dims; d++) sum += fabs(log((double)dim[d] / (double)other[d]));
    return sum;
}

/* Returns the place of the timed shape that is most like a case's, or -1 if there is none. */
static int nearest_shape(const sec_pace *pace, const sec_case *test_case) {
    int nearest = -1;
    double least_distance = INFINITY;
    for (int t = 0; t < pace->timed_count; t++) {
        const double to_this = distance(pace, test_case->dim, pace->timed[t].dim);
        if (to_this >= least_distance) continue;

        nearest = t;
        least_distance = to_this;
    }
    return nearest;
}

/* The time of the quickest case is overhead. The rest is taken to grow in proportion to each dimension, or to the
 * elements if a dimension sizes several axes. */
static double seconds_going_by(const sec_pace *pace, const sec_timed_shape *timed, const sec_case *test_case) {
    double growth = 1;
    for (int d = 0; d < pace->signature->dims; d++)
        growth *= fmax(1, (double)test_case->dim[d] / (double)timed->dim[d]);
    growth = fmax(growth, (double)sec_case_elements(pace->signature, test_case) / (double)timed->elements);

    const double overhead = pace->least_seconds;
    return overhead + growth * fmax(timed->seconds - overhead, LEAST_GROWING_PART * timed->seconds);
}

static double predicted_seconds(const sec_pace *pace, const sec_case *test_case) {
    const int place = nearest_shape(pace, test_case);
    return place < 0 ? 0 : seconds_going_by(pace, &pace->timed[place], test_case);
}

/* The nearest shape may have been slow only because it was compiled for. The first has been timed many times. */
static double seconds_at_best(const sec_pace *pace, const sec_case *test_case) {
    if (pace->timed_count == 0) return 0;
    return fmin(predicted_seconds(pace, test_case), seconds_going_by(pace, &pace->timed[0], test_case));
}

static void record_time(sec_pace *pace, const sec_case *test_case, double seconds) {
    pace->least_seconds = pace->timed_count ? fmin(pace->least_seconds, seconds) : seconds;

    const int place = nearest_shape(pace, test_case);
    if (place >= 0 && distance(pace, test_case->dim, pace->timed[place].dim) == 0) {
        pace->timed[place].seconds = fmin(pace->timed[place].seconds, seconds);
        return;
    }
    if (pace->timed_count == SEC_MOST_TIMED_SHAPES) return;

    sec_timed_shape *timed = &pace->timed[pace->timed_count];
    memcpy(timed->dim, test_case->dim, sizeof timed->dim);
    timed->elements = sec_case_elements(pace->signature, test_case);
    timed->seconds = seconds;
    pace->timed_count++;
}

/* A variation that is no larger than the failure always runs, since a diagnosis rests on the sizes just below it. */
static bool is_too_slow_to_rerun(const sec_pace *pace, const sec_case *test_case) {
    if (pace->most_seconds_to_rerun == 0) return false;
    if (sec_case_elements(pace->signature, test_case) <= pace->failed_elements) return false;
    return predicted_seconds(pace, test_case) > pace->most_seconds_to_rerun;
}

static void run_timed(void *context, const sec_case *test_case, sec_case_result *result) {
    sec_pace *pace = context;
    if (is_too_slow_to_rerun(pace, test_case)) {
        sec_reset_case_result(result);
        result->verdict = SEC_SKIP;
        return;
    }

    const double start = sec_now();
    pace->runner->run(pace->runner->context, test_case, result);
    const double seconds = sec_now() - start;
    if (test_case->purpose != SEC_CHECK_CASE) return;

    /* A case in another layout has fewer checks, and one that is declined has none. */
    if (result->verdict != SEC_SKIP && test_case->layout == SEC_PACKED) record_time(pace, test_case, seconds);

    const bool is_first_failure = result->verdict == SEC_FINDING && pace->most_seconds_to_rerun == 0;
    if (!is_first_failure || test_case->is_advisory) return;

    pace->failed_elements = sec_case_elements(pace->signature, test_case);
    pace->deadline = fmin(pace->deadline, sec_now() + PART_OF_LIMIT_AFTER_FAILURE * pace->time_limit);

    /* A failure ends a case early, so it may be quicker than the first case was. */
    const double seconds_of_one = fmax(predicted_seconds(pace, test_case), pace->timed[0].seconds);
    pace->most_seconds_to_rerun = fmax(PART_OF_LIMIT_TO_RERUN * pace->time_limit, FAILURES_TO_RERUN * seconds_of_one);
}

static void pass_on_announcement(void *context, const sec_case *test_case, double fraction_done) {
    const sec_pace *pace = context;
    const double fraction_of_time = fmin((sec_now() - pace->start) / pace->time_limit, 1);
    if (pace->runner->announce)
        pace->runner->announce(pace->runner->context, test_case, fmax(fraction_done, fraction_of_time));
}

sec_runner sec_pace_start(sec_pace *pace, const sec_runner *runner, const sec_signature *signature, double time_limit) {
    *pace = (sec_pace){.runner = runner, .signature = signature, .time_limit = time_limit, .start = sec_now()};
    pace->deadline = pace->start + time_limit;
    return (sec_runner){.run = run_timed, .context = pace, .announce = pass_on_announcement};
}

bool sec_pace_allows(const sec_pace *pace, const sec_case *test_case) {
    const double elapsed = sec_now() - pace->start;
    const bool has_overtime_left = elapsed < LIMITS_FOR_ESSENTIAL_CASES * pace->time_limit;
    const double most_if_wanted = fmax(PART_OF_TIME_LEFT * pace->time_limit, elapsed);

    switch (test_case->worth) {
    case SEC_ESSENTIAL_CASE: return has_overtime_left;
    case SEC_WANTED_CASE: return has_overtime_left && seconds_at_best(pace, test_case) <= most_if_wanted;
    default: break;
    }

    const double seconds = predicted_seconds(pace, test_case);
    const bool is_slow = seconds > PART_OF_LIMIT_IF_SLOW * pace->time_limit;
    return (pace->admits_slow_cases || !is_slow) && seconds <= PART_OF_TIME_LEFT * (pace->deadline - sec_now());
}

void sec_pace_grant_overtime(sec_pace *pace) {
    pace->deadline = sec_now() + fmax(pace->time_limit, sec_now() - pace->start);
}

int sec_order_by_worth(sec_case *cases, int64_t count) {
    sec_case *listed = malloc((size_t)count * sizeof *listed);
    if (!listed) return SEC_FAIL("out of memory");
    memcpy(listed, cases, (size_t)count * sizeof *listed);

    sec_case *next = cases;
    for (int worth = SEC_ESSENTIAL_CASE; worth >= SEC_USUAL_CASE; worth--) {
        for (int64_t c = 0; c < count; c++) {
            if ((int)listed[c].worth != worth) continue;
            *next = listed[c];
            next->spares_repeats = worth != SEC_ESSENTIAL_CASE;
            next++;
        }
    }

    free(listed);
    return 0;
}
