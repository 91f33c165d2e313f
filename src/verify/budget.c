#include "verify/budget.h"

#include "core/clock.h"
#include "verify/case/further_cases.h"
#include "verify/case/shapes.h"

/* A case is to take at most this part of the time that is left, at the speed so far. */
static const double PART_OF_TIME_LEFT = 0.25;

/* The constraints may leave no case at all. */
enum { MOST_FAILED_DRAWS = 1000 };

static double cost_of_sweep(const sec_case_sequence *sequence) {
    double cost = 0;
    for (int64_t c = 0; c < sequence->count; c++)
        cost += sec_case_cost(&sequence->subject->signature, &sequence->cases[c]);
    return cost;
}

static void take_failure(const sec_case *test_case, const sec_case_result *case_result, sec_kernel_result *result) {
    result->verdict = case_result->verdict;
    result->finding = case_result->finding;
    result->needs_reference = false;
    result->failed = *test_case;
    result->smallest = *test_case;
}

void sec_spend_budget(sec_case_sequence *sequence, double start, sec_kernel_result *result) {
    const sec_subject *subject = sequence->subject;
    const double budget = sequence->constraints->budget;
    const double cost_per_second = cost_of_sweep(sequence) / (sec_now() - start);

    int failed_draws = 0;
    for (int64_t number = sequence->count; failed_draws < MOST_FAILED_DRAWS; number++) {
        const double seconds = sec_now() - start;
        if (seconds >= budget) return;

        sec_case test_case;
        sec_case_result case_result;
        const double most_cost = PART_OF_TIME_LEFT * (budget - seconds) * cost_per_second;
        const bool has_run = sec_further_case(subject, sequence->constraints, number, most_cost, &test_case) &&
                             sec_run_in_sequence(sequence, &test_case, seconds / budget, &case_result);
        failed_draws = has_run ? 0 : failed_draws + 1;
        if (!has_run) continue;

        sec_count_case(subject, &test_case, &case_result, result);
        if (case_result.verdict >= SEC_FINDING) {
            take_failure(&test_case, &case_result, result);
            return;
        }
    }
}
