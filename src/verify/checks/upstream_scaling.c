#include "verify/checks/upstream_scaling.h"

#include "core/text.h"
#include "verify/checks/mismatch.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"
#include "verify/exec/generate.h"

/* Scaling by a power of two is exact, apart from underflow and overflow. */
static int compare_gradient(sec_case_run *run, const sec_operand *din, const sec_arrays *unscaled, double factor) {
    const double *got = sec_array(&run->values, din);
    const double *at_usual_size = sec_array(unscaled, din);
    const double largest = factor * fmax(1, sec_largest_magnitude(at_usual_size, din->count));
    const bool may_overflow = largest * (double)run->elements > sec_dtype(din->shape.dtype)->max;

    const double from_underflow = din->precision.underflow * sqrt((double)run->elements);
    const double bound = SEC_SCALING_ROUNDINGS * (din->precision.eps * largest + from_underflow) +
                         factor * sec_variation_bound(run, din, at_usual_size);

    sec_mismatch mismatch = {.operand = din};
    for (int64_t i = 0; i < din->count; i++) {
        const bool is_judged = isfinite(at_usual_size[i]) && (isfinite(got[i]) || !may_overflow);
        if (is_judged && !sec_agree(got[i], factor * at_usual_size[i], bound)) sec_mismatch_add(&mismatch, i);
    }
    if (!mismatch.count) return 0;

    char predicate[SEC_FINDING_TEXT_SIZE];
    SEC_PRINT(predicate, "does not follow when the upstream gradient is multiplied by 2^%d", ilogb(factor));
    sec_report_mismatch(run->finding, &mismatch, got[mismatch.first] == 0 ? SEC_ZERO : SEC_UNKNOWN, predicate,
                        factor < 1 ? "small values are dropped, or pass through a type of too little range"
                                   : "large values are clamped, or pass through a type of too little range");
    sec_finding_values(run->finding, got[mismatch.first], factor * at_usual_size[mismatch.first], bound);
    return SEC_FOUND;
}

static int compare_with_unscaled(sec_case_run *run, double factor, sec_pool *pool) {
    sec_arrays unscaled = run->values;
    SEC_TRY(sec_copy_arrays(&unscaled, &run->values, run->dout, pool));
    SEC_TRY(sec_allocate_arrays(&unscaled, run->results, pool));

    SEC_EACH (dout, run->dout) {
        double *values = sec_array(&unscaled, dout);
        for (int64_t i = 0; i < dout->count; i++) values[i] /= factor;
    }
    SEC_TRY(sec_harness_run(&run->harness, &unscaled, &unscaled));

    SEC_EACH (din, run->din) SEC_TRY(compare_gradient(run, din, &unscaled, factor));
    return 0;
}

int sec_check_upstream_scaling(sec_case_run *run) {
    const double factor = sec_upstream_factor(run);
    if (factor == 1) return 0;

    sec_pool pool = {0};
    const int status = compare_with_unscaled(run, factor, &pool);
    sec_pool_free(&pool);
    return status;
}
