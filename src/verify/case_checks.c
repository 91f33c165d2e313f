#include "verify/case_checks.h"

#include "verify/autograd.h"
#include "verify/checks/aliasing.h"
#include "verify/checks/contract.h"
#include "verify/checks/nonfinite.h"
#include "verify/checks/output_range.h"
#include "verify/checks/promises.h"
#include "verify/checks/reference.h"
#include "verify/checks/thresholds.h"
#include "verify/checks/upstream_scaling.h"
#include "verify/diagnose/stale_result.h"
#include "verify/exec/mended_outputs.h"
#include "verify/gradient/given_gradients.h"
#include "verify/gradient/gradcheck.h"
#include "verify/other_layout.h"

static bool computes_in_low_precision(const sec_case_run *run) {
    const bool declares_it = sec_precision_declared_for(run)->arithmetic.kind == SEC_LOW_PRECISION;
    return declares_it || sec_dtype(run->subject->kernel.dtype)->size == 2;
}

/* A built-in reference judges gradients too, so beside one, finite differences only check that reference on small
 * cases. A kernel in low precision is too coarse for that, and may round across a kink that the reference does not. */
static bool wants_gradcheck(const sec_case_run *run) {
    const sec_subject *subject = run->subject;
    const sec_case *test_case = run->test_case;
    if (sec_operand_count(run->din) == 0 || test_case->layout != SEC_PACKED) return false;
    if (sec_subject_has_built_in_reference(subject) && computes_in_low_precision(run)) return false;
    if (test_case->forces_gradcheck) return true;

    const bool is_ordinary = test_case->values == SEC_ORDINARY;
    if (!sec_subject_has_built_in_reference(subject))
        return is_ordinary || run->elements <= SEC_MOST_ELEMENTS_FOR_STRESSED_GRADCHECK;

    const int64_t most =
        subject->is_fused ? SEC_MOST_FUSED_ELEMENTS_FOR_BOTH_CHECKS : SEC_MOST_ELEMENTS_FOR_BOTH_CHECKS;
    return is_ordinary && run->elements <= most;
}

/* A confirmed autograd has judged every element more sharply than finite differences could, except in f64, and where
 * it could not resolve a gradient, as among many ties. */
static bool has_settled_gradients(const sec_case_run *run, sec_autograd_trust trust) {
    if (trust == SEC_AUTOGRAD_DEFINITIVE) return true;
    if (trust != SEC_AUTOGRAD_CONFIRMED || run->subject->kernel.dtype == SECANT_F64) return false;

    SEC_EACH (din, run->din) {
        const sec_sharpness *sharpness = &run->result->din[din->index];
        if (sharpness->resolution >= SEC_LOW_RESOLUTION && !sharpness->is_rightly_zero) return false;
    }
    return !run->test_case->checks_jacobian;
}

/* Where whole parameters are zero, the values inside a function tie and lie on kinks, and finite differences contradict
 * every backward pass. If they contradict the reference's too, a kernel that agrees with that stands. */
static int check_by_differences(sec_case_run *run, sec_autograd_trust trust) {
    const int status = sec_check_gradients(run);
    const bool is_autograd_contradicted = run->subject->user_reference.backward && trust == SEC_AUTOGRAD_UNUSABLE;
    const bool has_blank_parameters = run->test_case->values == SEC_BLANK;
    if (status != SEC_FOUND || !is_autograd_contradicted || !has_blank_parameters) return status;

    *run->finding = (sec_finding){.tensor = SEC_NO_TENSOR};
    return sec_check_against_reference(run, SEC_OUTPUTS_AND_GRADIENTS);
}

static int check_values(sec_case_run *run) {
    sec_autograd_trust trust;
    SEC_TRY(sec_examine_autograd(run, &trust));

    const bool has_built_in_reference = sec_subject_has_built_in_reference(run->subject);
    const bool has_true_gradients = sec_has_true_gradients(run->subject, trust);
    if (sec_subject_has_reference(run->subject))
        SEC_TRY(sec_check_against_reference(run, has_true_gradients ? SEC_OUTPUTS_AND_GRADIENTS : SEC_OUTPUTS_ONLY));
    if (!has_built_in_reference) SEC_TRY(sec_check_nonfinite(run));
    if (!has_true_gradients) SEC_TRY(sec_check_upstream_scaling(run));

    /* Outputs from the reference have none of the kernel's own noise, by which finite differences judge its gradients.
     */
    if (sec_mends_outputs(run)) {
        const bool is_ordinary = run->test_case->values == SEC_ORDINARY;
        return is_ordinary && !has_true_gradients ? sec_check_given_gradients(run) : 0;
    }
    return wants_gradcheck(run) && !has_settled_gradients(run, trust) ? check_by_differences(run, trust) : 0;
}

static int check_in_order(sec_case_run *run) {
    const bool is_held_to_itself = !sec_is_judged_on_its_own(run->subject, run->test_case);

    SEC_TRY(sec_check_contract(run));
    if (is_held_to_itself) SEC_TRY(sec_check_other_layout(run));
    SEC_TRY(sec_check_promises(run));
    if (is_held_to_itself) return 0;

    SEC_TRY(check_values(run));
    SEC_TRY(sec_check_output_ranges(run));
    return sec_check_aliasing(run);
}

int sec_run_checks(sec_case_run *run) {
    sec_output_mender mender = {0};
    int status = sec_output_mender_open(&mender, run);
    if (!status) status = check_in_order(run);

    sec_output_mender_close(&mender);
    if (status == SEC_FOUND) sec_diagnose_stale_result(run);
    return status;
}
