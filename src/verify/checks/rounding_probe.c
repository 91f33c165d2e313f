#include "verify/checks/rounding_probe.h"

#include "verify/checks/rounding_scale.h"
#include "verify/checks/sum_length.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

int sec_rounding_probe_allocate(sec_rounding_probe *probe, sec_pool *pool) {
    SEC_TRY(sec_allocate_arrays(&probe->errors, probe->results, pool));
    return sec_allocate_arrays(&probe->nearest, probe->results, pool);
}

static int run_in_mode(const sec_rounding_probe *probe, int mode, const sec_arrays *arguments,
                       const sec_arrays *results) {
    const int usual_mode = fegetround();
    fesetround(mode);
    const int status = sec_harness_run(probe->harness, arguments, results);
    fesetround(usual_mode);
    return status;
}

/* Turns a result's runs into its errors. `errors` holds the upward run at first.
 *
 * Directed roundings all go one way, so along a sum of n terms they pile up to n roundings, where those of a kernel
 * reach sqrt(n). The mean of the two runs is free of that bias. A few roundings may cancel in that mean by chance, so
 * the runs' spread counts too, scaled down as if it came from the longest sum that the result could have. */
static void set_errors(const sec_rounding_probe *probe, const sec_operand *result, const double *downward,
                       double *errors) {
    const double *nearest = sec_array(&probe->nearest, result);
    const double per_root_of_terms = 1 / sqrt(sec_most_terms(probe->run, result));
    const double scale = fmax(sec_largest_magnitude(nearest, result->count), sec_largest_rounding_scale(probe->run));

    for (int64_t i = 0; i < result->count; i++) {
        const double up = errors[i] - nearest[i];
        const double down = downward[i] - nearest[i];
        const double mean = (up + down) / 2;
        const double spread = (up - down) / 2 * per_root_of_terms;

        /* A function such as rint obeys the mode too, and then jumps by far more than any rounding. */
        const bool is_rounding = fabs(up) + fabs(down) < SEC_LARGEST_PROBED_ERROR * scale;
        errors[i] = is_rounding ? copysign(hypot(mean, spread), mean) * (probe->eps / DBL_EPSILON) : 0;
    }
}

int sec_rounding_probe_measure(sec_rounding_probe *probe, const sec_arrays *arguments, const sec_arrays *scratch) {
    SEC_TRY(run_in_mode(probe, FE_TONEAREST, arguments, &probe->nearest));
    SEC_TRY(run_in_mode(probe, FE_UPWARD, arguments, &probe->errors));
    SEC_TRY(run_in_mode(probe, FE_DOWNWARD, arguments, scratch));

    SEC_EACH (result, probe->results)
        set_errors(probe, result, sec_array(scratch, result), sec_array(&probe->errors, result));
    return 0;
}
