/* Measures and nudges weights on the host, one parameter group at a time. */
#include "train/drift.h"

#include "train/state/state.h"

#include <math.h>

typedef struct {
    double of_differences;
    double of_weights;
} sums_of_squares;

/* Gives a copy of a group's weights, in a new array from the pool. */
static int copy_weights(sec_trainer_state *state, int group, sec_pool *pool, double **weights) {
    *weights = SEC_NEW(pool, double, state->model.group[group].size);
    if (!*weights) return SEC_FAILED;
    return sec_get_group_weights(state, group, *weights);
}

static int add_group(sec_trainer_state *a, sec_trainer_state *b, int group, sums_of_squares *sums, sec_pool *scratch) {
    double *a_weights;
    double *b_weights;
    SEC_TRY(copy_weights(a, group, scratch, &a_weights));
    SEC_TRY(copy_weights(b, group, scratch, &b_weights));

    for (int64_t i = 0; i < a->model.group[group].size; i++) {
        const double difference = a_weights[i] - b_weights[i];
        sums->of_differences += difference * difference;
        sums->of_weights += a_weights[i] * a_weights[i];
    }
    return 0;
}

int sec_trainer_drift(sec_trainer *a, sec_trainer *b, double *drift) {
    sec_trainer_state *a_state = sec_trainer_state_of(a);
    sec_trainer_state *b_state = sec_trainer_state_of(b);

    sums_of_squares sums = {0};
    for (int g = 0; g < a_state->model.groups; g++) {
        sec_pool scratch = {0};
        const int status = add_group(a_state, b_state, g, &sums, &scratch);
        sec_pool_free(&scratch);
        if (status) return status;
    }

    *drift = sqrt(sums.of_differences / sums.of_weights);
    return 0;
}

static int nudge_group(sec_trainer_state *state, int group, sec_pool *scratch) {
    double *weights;
    SEC_TRY(copy_weights(state, group, scratch, &weights));

    const bool is_mixed = state->config.precision == SEC_MIXED_PRODUCTS;
    const secant_dtype dtype = is_mixed ? SECANT_BF16 : state->model.dtype;
    for (int64_t i = 0; i < state->model.group[group].size; i++) {
        if (weights[i] == 0) continue;
        const double random_sign = sec_jitter((uint64_t)group, (uint64_t)i);
        weights[i] += copysign(sec_ulp(weights[i], dtype), random_sign);
    }
    return sec_set_group_weights(state, group, weights);
}

int sec_trainer_nudge_weights(sec_trainer *trainer) {
    sec_trainer_state *state = sec_trainer_state_of(trainer);

    for (int g = 0; g < state->model.groups; g++) {
        sec_pool scratch = {0};
        const int status = nudge_group(state, g, &scratch);
        sec_pool_free(&scratch);
        if (status) return status;
    }
    return 0;
}
