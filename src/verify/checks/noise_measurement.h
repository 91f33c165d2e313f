/* Measures the noise of a case's results, by making perturbed runs of a reference.
 *
 * A first measurement takes few runs. It follows the same model as a confirmed one, so a pass may rest on it, and its
 * resolution is that of the test that would decide. But it may underrate single elements, so no failure rests on it. */
#ifndef SEC_VERIFY_CHECKS_NOISE_MEASUREMENT_H
#define SEC_VERIFY_CHECKS_NOISE_MEASUREMENT_H

#include "verify/checks/common_factor.h"
#include "verify/checks/noise_score.h"
#include "verify/checks/perturbed_run.h"

typedef struct sec_noise_measurement {
    sec_perturber perturber;

    int runs;                  /* so far */
    sec_arrays squared_errors; /* summed over those */
    sec_arrays rounding_scales;
    bool is_confirmed; /* the further runs have been made, and `least_noise` is filled in */
    sec_arrays least_noise;

    /* Of the result that was scored last. */
    sec_expected expected;
    sec_noise noise;

    /* The noise of the conditioning alone, once sharpness.h has needed it for a result. It is closed with this. */
    struct sec_noise_measurement *conditioning;

    sec_pool pool;
} sec_noise_measurement;

/* Makes a first measurement. The fields of `setup` before its `values` must be filled in.
 * A measurement must stay at its address, and is closed even if opening it failed. */
int sec_noise_measurement_open(sec_noise_measurement *measurement, const sec_perturber *setup);

void sec_noise_measurement_close(sec_noise_measurement *measurement);

/* Scores one result of the kernel. One that comes near its bound is scored again with a confirmed measurement. */
int sec_noise_measurement_score(sec_noise_measurement *measurement, const sec_operand *result, const double *got,
                                sec_noise_score *score);

/* An integer that perturbed runs change, as an index at a tie, may differ from the expected one. This looks for a run
 * that gives each such value in the result that was scored last, and leaves the result unresolved if one has none. */
int sec_noise_measurement_match_integers(sec_noise_measurement *measurement, const sec_operand *result,
                                         const double *got, sec_noise_score *score);

/* Tests the result that was scored last for a common factor, and gives the fraction of the bound that one uses. */
int sec_noise_measurement_score_factor(sec_noise_measurement *measurement, const sec_operand *result, const double *got,
                                       double *bound_fraction);

#endif
