/* Times a kernel beside its rival, in turns and on the same inputs. */
#include "core/clock.h"
#include "verify/exec/case_run.h"

#include <gsl/gsl_statistics_double.h>

enum { LEAST_ROUNDS = 3, MOST_ROUNDS = 101 };
static const double ENOUGH_SECONDS = 0.5;

static int race(sec_case_run *trial, sec_harness *const *rigs, int count) {
    double seconds[2][2][MOST_ROUNDS];
    const double start = sec_now();
    int rounds = 0;
    for (int r = 0; r < count; r++)
        for (int k = 0; k < trial->tensors; k++) sec_harness_set(rigs[r], k, trial->argument[k]);
    for (; rounds < LEAST_ROUNDS || (rounds < MOST_ROUNDS && sec_now() - start < ENOUGH_SECONDS); rounds++)
        for (int r = 0; r < count; r++) {
            SEC_TRY(sec_harness_forward(rigs[r]));
            if (trial->rig.differentiates) SEC_TRY(sec_harness_backward(rigs[r]));
            for (int pass = 0; pass < 2; pass++) seconds[r][pass][rounds] = rigs[r]->seconds[pass];
        }
    for (int k = 0; k < 2 * count; k++)
        trial->outcome->seconds[k / 2][k % 2] = gsl_stats_median(seconds[k / 2][k % 2], 1, (size_t)rounds);
    return 0;
}

int sec_time_kernel(sec_case_run *trial) {
    const sec_subject *subject = trial->subject;
    sec_subject *other = subject->rival ? SEC_NEW(&trial->pool, sec_subject, 1) : NULL;
    sec_harness rival = {0};
    int status = other ? sec_subject_open(other, subject->rival, subject->device) : subject->rival ? SEC_FAILED : 0;
    if (other && !status) status = sec_harness_open(&rival, other, &other->kernel, trial->at, trial->outcome);
    if (!status) status = race(trial, (sec_harness *[]){&trial->rig, &rival}, other ? 2 : 1);
    sec_harness_close(&rival);
    if (other) sec_subject_close(other);
    return status;
}
