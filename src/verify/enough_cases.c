#include "verify/enough_cases.h"

#include "core/text.h"

#include <inttypes.h>

/* Unless the kernel served most of the shapes that it was given, it must have served so many. */
enum { LEAST_SHAPES = 4 };

/* It must also have served one case in so many. */
enum { MOST_CASES_FOR_EACH_SERVED = 10 };

static bool has_verdict_when_packed(const sec_case *test_case, const sec_case_result *result, sec_verdict verdict) {
    return result->verdict == verdict && test_case->layout == SEC_PACKED;
}

static int64_t count_shapes(const sec_case *cases, const sec_case_result *results, int64_t count, sec_verdict verdict) {
    int64_t shapes = 0;
    for (int64_t c = 0; c < count; c++) {
        bool is_new = has_verdict_when_packed(&cases[c], &results[c], verdict);
        for (int64_t earlier = 0; earlier < c && is_new; earlier++)
            is_new = !has_verdict_when_packed(&cases[earlier], &results[earlier], verdict) ||
                     !sec_case_same_shape(&cases[earlier], &cases[c]);
        if (is_new) shapes++;
    }
    return shapes;
}

void sec_demand_served_cases(const sec_case *cases, const sec_case_result *results, int64_t count,
                             sec_kernel_result *result) {
    if (result->verdict != SEC_PASS) return;

    const int64_t served_shapes = count_shapes(cases, results, count, SEC_PASS);
    const int64_t declined_shapes = count_shapes(cases, results, count, SEC_SKIP);
    const bool has_enough_shapes = served_shapes >= LEAST_SHAPES || served_shapes >= declined_shapes;
    if (has_enough_shapes && MOST_CASES_FOR_EACH_SERVED * result->cases >= count) return;

    result->verdict = SEC_INCONCLUSIVE;
    result->shortfall = SEC_TOO_OFTEN_DECLINED;
    SEC_PRINT(result->finding.what, "too little ran: %" PRId64 " of %" PRId64 " cases, at %" PRId64 " shape%s",
              result->cases, count, served_shapes, served_shapes == 1 ? "" : "s");
}

void sec_report_too_slow(sec_kernel_result *result) {
    if (result->verdict != SEC_PASS) return;

    result->verdict = SEC_INCONCLUSIVE;
    result->shortfall = SEC_TOO_SLOW;
    SEC_PRINT(result->finding.what, "too little ran: there was time for only %" PRId64 " case%s", result->cases,
              result->cases == 1 ? "" : "s");
}
