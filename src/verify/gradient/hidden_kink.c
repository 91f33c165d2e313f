#include "verify/gradient/hidden_kink.h"

#include "verify/checks/thresholds.h"

/* How many pairs of directions are tried, since the slopes of a median add up by chance along some. */
enum { PAIRS = 6 };

/* Two directions, and their mean, which stays as close to x as they do. */
enum { FIRST, SECOND, MEAN, LINES };

/* A kink spoils the sum by about as much as the slopes are. Less than this part of them is taken for noise. */
static const double LEAST_PART_OF_SLOPES = 0.05;

typedef struct {
    double *direction;
    sec_slopes slopes;
} line;

static int measure_pair(sec_function *function, const sec_step *step, int pair, const line *lines) {
    const uint64_t key = sec_hash(function->run->test_case->seed, (uint64_t)pair);
    sec_draw_direction(function, step, sec_hash(key, FIRST), lines[FIRST].direction);
    sec_draw_direction(function, step, sec_hash(key, SECOND), lines[SECOND].direction);
    for (int64_t i = 0; i < function->count; i++)
        lines[MEAN].direction[i] = (lines[FIRST].direction[i] + lines[SECOND].direction[i]) / 2;

    const sec_stencil_options options = {.step_factor = 1, .rounding_scale = function->rounding_scale};
    for (int k = 0; k < LINES; k++)
        SEC_TRY(sec_function_slopes(function, lines[k].direction, &options, &lines[k].slopes));
    return 0;
}

/* A rough output has an infinite error bar, and so never counts. */
static bool is_nonlinear(const line *lines, int64_t j) {
    const double first = lines[FIRST].slopes.slope[j];
    const double second = lines[SECOND].slopes.slope[j];
    const double misfit = fabs(first + second - 2 * lines[MEAN].slopes.slope[j]);

    double error_bar = 0;
    for (int k = 0; k < LINES; k++) error_bar += lines[k].slopes.error_bar[j];

    const bool is_plain = misfit > SEC_PLAINLY_WRONG_GAP * error_bar;
    return is_plain && misfit > LEAST_PART_OF_SLOPES * (fabs(first) + fabs(second));
}

static int search_pairs(sec_function *function, const sec_step *step, sec_pool *pool, bool *has_kink) {
    line lines[LINES];
    for (int k = 0; k < LINES; k++) {
        lines[k].direction = SEC_NEW(pool, double, function->count);
        SEC_TRY(sec_slopes_allocate(&lines[k].slopes, function->y.count, pool));
    }
    if (pool->failed) return SEC_FAILED;

    for (int pair = 0; pair < PAIRS && !*has_kink; pair++) {
        SEC_TRY(measure_pair(function, step, pair, lines));
        for (int64_t j = 0; j < function->y.count; j++)
            if (is_nonlinear(lines, j)) *has_kink = true;
    }
    return 0;
}

int sec_has_hidden_kink_at_ties(sec_function *function, const sec_step *step, bool *has_kink) {
    *has_kink = false;
    sec_ties ties;
    SEC_TRY(sec_measure_ties(function, &ties));
    if (!ties.exist) return 0;

    /* The kink misleads the search for a step, whose choice may drown in rounding or cross other kinks. So a step of
     * fixed size is tried too. */
    sec_step fixed_step = *step;
    fixed_step.size = sec_standard_step_size(function) / SEC_STEP_RATIO;

    sec_pool pool = {0};
    int status = search_pairs(function, step, &pool, has_kink);
    if (!status && !*has_kink) status = search_pairs(function, &fixed_step, &pool, has_kink);
    sec_pool_free(&pool);
    return status;
}
