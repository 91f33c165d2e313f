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

/* How the two directed runs differ from the usual one, at one element. */
typedef struct {
    double mean;
    double spread;
} directed_errors;

/* The three runs of one result. */
typedef struct {
    const double *nearest;
    const double *upward;
    const double *downward;
    double largest_rounding;
} probed_result;

/* A function such as rint obeys the mode too, and then jumps by far more than any rounding. */
static directed_errors errors_at(const probed_result *runs, int64_t i) {
    const double up = runs->upward[i] - runs->nearest[i];
    const double down = runs->downward[i] - runs->nearest[i];
    if (!(fabs(up) + fabs(down) < runs->largest_rounding)) return (directed_errors){0};
    return (directed_errors){.mean = (up + down) / 2, .spread = (up - down) / 2};
}

/* Returns the part of a spread that counts. Along a sum of n terms the spread is sqrt(n) times the mean, so it is at
 * least that of the longest sum that the result could have. The other elements may show that the sums are shorter. */
static double weight_of_spread(const sec_rounding_probe *probe, const sec_operand *result, const probed_result *runs) {
    double means = 0;
    double spreads = 0;
    for (int64_t i = 0; i < result->count; i++) {
        const directed_errors errors = errors_at(runs, i);
        means += fabs(errors.mean);
        spreads += fabs(errors.spread);
    }

    const double from_others = means < spreads ? means / spreads : 1;
    return fmax(from_others, 1 / sqrt(sec_most_terms(probe->run, result)));
}

/* Turns a result's runs into its errors. `errors` holds the upward run at first.
 *
 * Directed roundings all go one way, so along a sum of n terms they pile up to n roundings, where those of a kernel
 * reach sqrt(n). The mean of the two runs is free of that bias. A few roundings may cancel in that mean by chance, and
 * do so in every probe if they are of constants, such as an angle. So an element's error is at least a part of its
 * spread. */
static void set_errors(const sec_rounding_probe *probe, const sec_operand *result, const double *downward,
                       double *errors) {
    const double *nearest = sec_array(&probe->nearest, result);
    const double scale = fmax(sec_largest_magnitude(nearest, result->count), sec_largest_rounding_scale(probe->run));
    const probed_result runs = {.nearest = nearest,
                                .upward = errors,
                                .downward = downward,
                                .largest_rounding = SEC_LARGEST_PROBED_ERROR * scale};
    const double weight = weight_of_spread(probe, result, &runs);

    for (int64_t i = 0; i < result->count; i++) {
        const directed_errors directed = errors_at(&runs, i);
        const double size = fmax(fabs(directed.mean), weight * fabs(directed.spread));
        errors[i] = copysign(size, directed.mean) * (probe->eps / DBL_EPSILON);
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
