#include "verify/gradient/score.h"

#include <math.h>

/* A gap that overflows counts as this, whose square can still be summed. */
static const double LARGEST_GAP = 1e100;

/* Any one measurement of noise may be small by luck, so each direction gets at least their mean. */
static double mean_noise_variance(const sec_identity *identities, int directions) {
    double sum = 0;
    int measured = 0;
    for (int d = 0; d < directions; d++) {
        if (!identities[d].has_noise) continue;
        sum += identities[d].noise_variance;
        measured++;
    }
    return measured ? sum / measured : 0;
}

static double deviation_of(const sec_identity *identity, double mean_noise, double noise_factor) {
    const double noise =
        noise_factor > 0 ? noise_factor * noise_factor * fmax(identity->noise_variance, mean_noise) : 0;
    const double from_backward = fmin(identity->rounding_variance + noise, identity->largest_backward_variance);
    return sqrt(identity->slopes_variance + from_backward);
}

static double gap_of(const sec_identity *identity, double deviation) {
    const double gap = (identity->from_backward - identity->from_slopes) / deviation;
    return fabs(gap) < LARGEST_GAP ? gap : LARGEST_GAP;
}

static bool has_slopes(const sec_identity *identity) {
    return identity->slopes_variance > 0 && isfinite(identity->from_slopes + identity->slopes_variance);
}

/* Returns the largest of some gaps that half of them reach, and at least two. */
static double median_of(const double *gaps, int count) {
    double median = 0;
    for (int d = 0; d < count; d++) {
        int reaching = 0;
        for (int other = 0; other < count; other++) reaching += gaps[other] >= gaps[d];
        if (reaching >= 2 && 2 * reaching >= count) median = fmax(median, gaps[d]);
    }
    return median;
}

/* Sums over the directions that could be judged. */
typedef struct {
    double directions;
    double squared_gaps;
    double squared_signals;
    double squared_spreads;
    double squared_shares;
    double products; /* of gap and signal */
    double coverage;
} score_sums;

static void add_direction(score_sums *sums, const sec_identity *identity, double deviation) {
    const double gap = gap_of(identity, deviation);
    const double signal = identity->from_slopes / deviation;
    sums->directions++;
    sums->squared_gaps += gap * gap;
    sums->squared_signals += signal * signal;
    sums->squared_spreads += identity->squared_terms / deviation / deviation;
    sums->squared_shares += identity->squared_terms / identity->largest_backward_variance;
    sums->products += gap * signal;
    sums->coverage += identity->coverage;
}

sec_score sec_score_of(const sec_identity *identities, int directions, double noise_factor) {
    const double mean_noise = mean_noise_variance(identities, directions);
    sec_score score = {0};
    score_sums sums = {0};
    double gaps[SEC_MOST_DIRECTIONS] = {0};
    for (int d = 0; d < directions; d++) {
        const sec_identity *identity = &identities[d];
        if (!has_slopes(identity)) continue;

        const double deviation = deviation_of(identity, mean_noise, noise_factor);
        if (!identity->is_gradient_finite || !isfinite(deviation)) {
            score.has_lost_direction = true;
            continue;
        }
        add_direction(&sums, identity, deviation);
        gaps[d] = fabs(gap_of(identity, deviation));
        if (gaps[d] > gaps[score.worst_direction]) score.worst_direction = d;
    }
    if (2 * sums.directions <= directions) return score;

    score.gap = sqrt(sums.squared_gaps / sums.directions);
    score.median_gap = median_of(gaps, directions);
    score.signal = sqrt(sums.squared_signals / sums.directions);
    score.spread = sqrt(sums.squared_spreads / sums.directions);
    score.share_of_plausible = sqrt(sums.squared_shares / sums.directions);
    score.coverage = sums.coverage / sums.directions;

    /* The least-squares fit of  gap = excess * signal. */
    const double excess = sums.squared_signals ? sums.products / sums.squared_signals : 0;
    score.best_factor = 1 + excess;
    score.gap_after_factor = sqrt(fmax(0, sums.squared_gaps - excess * sums.products) / sums.directions);
    return score;
}
