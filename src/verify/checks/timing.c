#include "verify/checks/timing.h"

#include "core/clock.h"

#include <gsl/gsl_statistics_double.h>

enum { LEAST_ROUNDS = 3, MOST_ROUNDS = 101 };

static const double ENOUGH_SECONDS = 0.5;

typedef struct {
    sec_harness *harness;
    sec_pass_seconds *medians;
    double forward[MOST_ROUNDS];
    double backward[MOST_ROUNDS];
} timed_kernel;

static int time_one_round(timed_kernel *kernel, int round, bool has_backward) {
    SEC_TRY(sec_harness_forward(kernel->harness));
    if (has_backward) SEC_TRY(sec_harness_backward(kernel->harness));

    kernel->forward[round] = kernel->harness->seconds.forward;
    kernel->backward[round] = kernel->harness->seconds.backward;
    return 0;
}

static bool wants_another_round(int rounds, double start) {
    if (rounds < LEAST_ROUNDS) return true;
    return rounds < MOST_ROUNDS && sec_now() - start < ENOUGH_SECONDS;
}

/* `baseline` may be NULL. */
static int time_in_turns(sec_case_run *run, sec_harness *baseline) {
    timed_kernel kernels[] = {
        {.harness = &run->harness, .medians = &run->result->kernel_seconds},
        {.harness = baseline, .medians = &run->result->baseline_seconds},
    };
    const int count = baseline ? 2 : 1;
    const double start = sec_now();
    for (int k = 0; k < count; k++) sec_harness_set_arguments(kernels[k].harness, &run->values);

    int rounds = 0;
    for (; wants_another_round(rounds, start); rounds++)
        for (int k = 0; k < count; k++) SEC_TRY(time_one_round(&kernels[k], rounds, run->harness.has_backward));

    for (int k = 0; k < count; k++) {
        kernels[k].medians->forward = gsl_stats_median(kernels[k].forward, 1, (size_t)rounds);
        kernels[k].medians->backward = gsl_stats_median(kernels[k].backward, 1, (size_t)rounds);
    }
    return 0;
}

int sec_time_kernel(sec_case_run *run) {
    if (!run->subject->baseline) return time_in_turns(run, NULL);

    sec_subject *baseline = SEC_NEW(&run->pool, sec_subject, 1);
    if (!baseline) return SEC_FAILED;

    sec_harness harness = {0};
    int status = sec_subject_open(baseline, run->subject->baseline, run->subject->device);
    if (!status) status = sec_harness_open(&harness, baseline, &baseline->kernel, run->test_case, run->result);
    if (!status) status = time_in_turns(run, &harness);

    sec_harness_close(&harness);
    sec_subject_close(baseline);
    return status;
}
