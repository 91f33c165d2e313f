#include "verify/other_layout.h"

#include "verify/autograd.h"
#include "verify/checks/contract.h"
#include "verify/checks/mismatch.h"
#include "verify/checks/reference.h"

static int run_packed(sec_case_run *run, sec_arrays *results) {
    SEC_TRY(sec_allocate_arrays(results, run->results, &run->pool));

    sec_harness *harness = SEC_NEW(&run->pool, sec_harness, 1);
    if (!harness) return SEC_FAILED;

    sec_case packed = *run->test_case;
    packed.layout = SEC_PACKED;
    int status = sec_harness_open(harness, run->subject, &run->subject->kernel, &packed, run->result);
    if (!status) status = sec_harness_run(harness, &run->values, results);

    sec_harness_close(harness);
    return status;
}

/* Returns whether no result differs by more than two runs of a nondeterministic kernel may. */
static bool is_within_scatter(const sec_case_run *run, const sec_arrays *packed) {
    SEC_EACH (result, run->results) {
        const double bound = sec_may_vary(run, result) ? sec_scatter_bound(run, result) : 0;
        if (sec_find_mismatch(result, &run->values, packed, bound).count) return false;
    }
    return true;
}

static int judge_layout(sec_case_run *run) {
    sec_arrays packed = {0};
    SEC_TRY(run_packed(run, &packed));
    if (sec_have_same_results(run, &run->values, &packed)) return 0;

    sec_autograd_trust trust;
    SEC_TRY(sec_examine_autograd(run, &trust));
    const bool can_judge_gradients = sec_operand_count(run->din) == 0 || sec_has_true_gradients(run->subject, trust);
    if (sec_subject_has_reference(run->subject) && can_judge_gradients)
        return sec_check_against_reference(run, SEC_OUTPUTS_AND_GRADIENTS);

    return is_within_scatter(run, &packed) ? 0 : sec_check_against_packed(run);
}

int sec_check_other_layout(sec_case_run *run) {
    const int status = judge_layout(run);

    SEC_EACH (result, run->results) *sec_sharpness_of(run, result) = (sec_sharpness){.resolution = INFINITY};
    return status;
}
