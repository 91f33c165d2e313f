#include "verify/gradient/step_search.h"

#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

/* About so many outputs are looked at to rate a step. */
enum { SAMPLED_OUTPUTS = 512 };

typedef struct {
    sec_function *function;
    double standard_size;
    double *direction;
    sec_slopes slopes;
} step_search;

static bool is_clean(const step_search *search, double eps, int64_t j) {
    const sec_function *function = search->function;
    const double largest_value =
        fabs(function->y.values[j]) + function->typical_output[j] + 3 * fabs(search->slopes.slope[j]);
    return search->slopes.error_bar[j] <= SEC_CLEAN_ROUNDINGS * eps * largest_value;
}

static void rate_slopes(const step_search *search, sec_rated_step *rated) {
    const sec_slopes *slopes = &search->slopes;
    const int64_t outputs = search->function->y.count;
    const int64_t stride = (outputs / SAMPLED_OUTPUTS) | 1; /* odd, so that it does not keep to one column */
    const double eps = sec_function_eps(search->function);

    double sampled = 0;
    double moved = 0;
    for (int64_t j = 0; j < outputs; j += stride) {
        sampled++;
        if (slopes->state[j] == SEC_OUTPUT_ROUGH) continue;

        double bits = 0;
        if (slopes->state[j] == SEC_OUTPUT_SMOOTH) {
            bits = fmax(0, log2(fabs(slopes->slope[j]) / slopes->error_bar[j]));
            moved++;
        }
        rated->quality += 1 + log1p(bits);
        rated->bits += bits;
        rated->usable_fraction++;
        rated->clean_fraction += is_clean(search, eps, j);
    }

    rated->quality /= sampled;
    rated->usable_fraction /= sampled;
    rated->clean_fraction /= sampled;
    rated->bits /= fmax(moved, 1);
}

/* Every step is tried along the same direction, so that their ratings differ only by their sizes. */
static int rate_step(step_search *search, double size, double least_magnitude, sec_rated_step *rated) {
    sec_function *function = search->function;
    *rated = (sec_rated_step){.step = sec_step_of_all(function, size, least_magnitude)};
    const uint64_t key = sec_hash(function->run->test_case->seed, ~(uint64_t)function->din->tensor);
    sec_draw_direction(function, &rated->step, key, search->direction);

    const sec_stencil_options options = {
        .step_factor = 1, .rounding_scale = function->typical_output, .is_strict = size > search->standard_size};
    SEC_TRY(sec_function_slopes(function, search->direction, &options, &search->slopes));
    rate_slopes(search, rated);
    return 0;
}

/* Shortens the step while truncation error or kinks show. While many outputs are rough it goes on past a worse step. */
static int try_shorter_steps(step_search *search, sec_rated_step *best) {
    const double shortest = SEC_SHORTEST_SEARCHED_STEP * search->function->x_precision.eps;
    double size = search->standard_size / SEC_STEP_RATIO;
    while (best->clean_fraction < SEC_ENOUGH_CLEAN && size >= shortest) {
        sec_rated_step shorter;
        SEC_TRY(rate_step(search, size, best->step.least_magnitude, &shorter));
        if (shorter.quality > best->quality)
            *best = shorter;
        else if (best->usable_fraction > SEC_MOSTLY_USABLE)
            break;
        size /= SEC_STEP_RATIO;
    }
    return 0;
}

static bool shows_hardly_any_slope(const sec_rated_step *rated) {
    return rated->bits < SEC_FEW_BITS;
}

/* Returns the next size to try. The search hurries where nothing shows, and only then goes past a long step. */
static double next_longer_size(double size, const sec_rated_step *best) {
    if (size >= SEC_LONG_STEP) return size * 2 * SEC_STEP_RATIO;

    const double ratio = shows_hardly_any_slope(best) ? SEC_STEP_RATIO * SEC_STEP_RATIO : SEC_STEP_RATIO;
    return fmin(size * ratio, SEC_LONG_STEP);
}

/* Lengthens the step while rounding hides the slopes. While hardly any slope shows, it goes on past a worse step. */
static int try_longer_steps(step_search *search, sec_rated_step *best) {
    double size = search->standard_size;
    while (best->bits < SEC_ENOUGH_BITS) {
        const double longest = shows_hardly_any_slope(best) ? SEC_LONGEST_SEARCHED_STEP : SEC_LONG_STEP;
        if (size >= longest) break;
        size = next_longer_size(size, best);

        sec_rated_step longer;
        SEC_TRY(rate_step(search, size, best->step.least_magnitude, &longer));
        if (longer.quality > best->quality + SEC_LEAST_QUALITY_GAIN)
            *best = longer;
        else if (!shows_hardly_any_slope(best) || longer.usable_fraction < SEC_STILL_USABLE)
            break;
    }
    return 0;
}

static int search_sizes(step_search *search, double least_magnitude, sec_rated_step *best) {
    SEC_TRY(rate_step(search, search->standard_size, least_magnitude, best));
    SEC_TRY(try_shorter_steps(search, best));

    const bool shorter_was_better = best->step.size < search->standard_size;
    return shorter_was_better ? 0 : try_longer_steps(search, best);
}

static int search_with(sec_function *function, double least_magnitude, sec_rated_step *best) {
    sec_pool pool = {0};
    step_search search = {
        .function = function,
        .standard_size = sec_standard_step_size(function),
        .direction = SEC_NEW(&pool, double, function->count),
    };

    int status = sec_slopes_allocate(&search.slopes, function->y.count, &pool);
    if (!status) status = search_sizes(&search, least_magnitude, best);
    sec_pool_free(&pool);
    return status;
}

int sec_search_step(sec_function *function, sec_rated_step *best) {
    const double typical = sec_typical_magnitude(function->x, function->count);
    if (typical == 0) return search_with(function, 1, best);
    SEC_TRY(search_with(function, typical, best));

    /* Small inputs may be added to numbers near 1, as in exp(x), and then need steps that do not shrink with them. */
    const double attainable_bits = log2(sec_standard_step_size(function) / function->x_precision.eps);
    if (typical > SEC_SMALL_INPUT || best->bits > SEC_ENOUGH_OF_ATTAINABLE_BITS * attainable_bits) return 0;

    sec_rated_step absolute;
    SEC_TRY(search_with(function, 1, &absolute));
    if (absolute.quality > best->quality) *best = absolute;
    return 0;
}

int sec_search_proportional_step(sec_function *function, sec_rated_step *best) {
    return search_with(function, 0, best);
}
