#include "verify/checks/output_range.h"

#include "core/text.h"
#include "verify/checks/mismatch.h"
#include "verify/checks/thresholds.h"

typedef struct {
    double least;
    double most;
} interval;

/* A float may round onto an end that its range leaves out, or just past one. */
static interval allowed_values(const sec_case_run *run, const sec_operand *output) {
    const sec_spec *spec = output->spec;
    if (!sec_operand_is_float(output)) {
        const sec_integer_range range = sec_spec_integers(spec, sec_case_sizes(run->test_case));
        return (interval){range.least, range.most};
    }

    const double slack = SEC_RANGE_ROUNDINGS * fmax(output->precision.eps, sec_dtype(output->shape.dtype)->eps);
    return (interval){spec->low - slack * fmax(1, fabs(spec->low)), spec->high + slack * fmax(1, fabs(spec->high))};
}

static int check_range_of(sec_case_run *run, const sec_operand *output) {
    const interval allowed = allowed_values(run, output);
    const double *values = sec_array(&run->values, output);

    sec_mismatch outside = {.operand = output};
    for (int64_t i = 0; i < output->count; i++)
        if (values[i] < allowed.least || values[i] > allowed.most) sec_mismatch_add(&outside, i);
    if (!outside.count) return 0;

    char why[SEC_FINDING_TEXT_SIZE];
    SEC_PRINT(why, "it is %.9g there", values[outside.first]);
    return sec_report_mismatch(run->finding, &outside, SEC_RANGE, "is outside the range that the signature gives it",
                               why);
}

/* Under a stress, terms that cancel may leave an error of any size, which the reference is there to judge. */
int sec_check_output_ranges(sec_case_run *run) {
    SEC_EACH (output, run->out) {
        const sec_spec *spec = output->spec;
        const bool has_range = isfinite(spec->low) || isfinite(spec->high) || spec->bound.steps > 0;
        const bool is_exact_enough = !sec_operand_is_float(output) || run->test_case->values == SEC_ORDINARY;
        if (has_range && is_exact_enough && !run->test_case->excused.result[output->tensor])
            SEC_TRY(check_range_of(run, output));
    }
    return 0;
}
