#include "verify/diagnose/stale_result.h"

#include "verify/exec/generate.h"

/* A result with fewer different values, such as a sign or a clamp, could come back by chance. */
enum { LEAST_CHANGES = 8 };

static bool is_varied(const double *values, int64_t count) {
    int64_t changes = 0;
    for (int64_t i = 1; i < count; i++)
        if (isfinite(values[i]) && values[i] != values[i - 1]) changes++;
    return changes >= LEAST_CHANGES;
}

/* A call that fails here must not replace the finding that is being explained. */
static int run_on_other_arguments(sec_case_run *run, sec_arrays *other) {
    SEC_TRY(sec_allocate_arrays(other, run->arguments, &run->pool));
    SEC_TRY(sec_allocate_arrays(other, run->results, &run->pool));

    sec_case_run reseeded = *run;
    sec_case test_case = *run->test_case;
    test_case.seed = ~test_case.seed;
    reseeded.test_case = &test_case;
    sec_generate_arguments(&reseeded, SEC_ORDINARY, other);

    const sec_finding finding = *run->finding;
    const int status = sec_harness_run(&run->harness, other, other);
    *run->finding = finding;
    return status;
}

/* A stale output also makes finite differences disagree with a gradient. */
static bool could_be_the_cause(const sec_finding *finding, const sec_operand *result) {
    return result->tensor == finding->tensor || (finding->is_gradient && result->role == SEC_OUT);
}

void sec_diagnose_stale_result(sec_case_run *run) {
    const bool is_to_be_explained = run->test_case->explains && run->finding->is_wrong_value;
    if (!is_to_be_explained || sec_subject_has_any_input(run->subject)) return;

    sec_arrays other = {0};
    if (run_on_other_arguments(run, &other)) return;

    SEC_EACH (result, run->results) {
        const size_t bytes = (size_t)result->count * sizeof(double);
        const bool is_kept = memcmp(sec_array(&run->values, result), sec_array(&other, result), bytes) == 0;
        if (!is_kept || !could_be_the_cause(run->finding, result)) continue;
        if (!is_varied(sec_array(&other, result), result->count)) continue;

        sec_finding_why(run->finding, SEC_STALE, SEC_CERTAIN,
                        "%s keeps its bits when every argument changes, as if it were cached from an earlier call",
                        result->name);
        return;
    }
}
