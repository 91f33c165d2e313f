/* The arithmetic of a directional test: from the two sides of its identity along a few directions, a score. It knows
 * nothing of kernels. */
#ifndef SEC_VERIFY_GRADIENT_SCORE_H
#define SEC_VERIFY_GRADIENT_SCORE_H

#include <stdbool.h>

enum { SEC_MOST_DIRECTIONS = 8 };

/* backward(v) . d  =  v . slopes,  along one direction d. All is in one unit, or in its square. */
typedef struct {
    double from_slopes;
    double from_backward;
    bool is_gradient_finite;
    double coverage; /* the fraction of the outputs that had any weight */

    double slopes_variance;   /* from the error bars */
    double rounding_variance; /* from the rounding of x and of the gradient */
    double noise_variance;    /* from backward's measured noise */
    bool has_noise;           /* that has been measured along this direction */

    /* The two variances above come from the gradient that is being judged, so together they count for no more than
     * this, which comes from the forward pass alone. */
    double largest_backward_variance;

    double squared_terms; /* the sum of the squares of the terms of `from_backward` */
} sec_identity;

/* Gaps and signals are the RMS over the directions, in standard deviations. All is zero if too few directions could be
 * judged. */
typedef struct {
    double gap;        /* between the two sides */
    double median_gap; /* which half of the directions reach, and at least two */
    double signal;     /* the gap that a gradient of zero would have had */
    double spread;     /* the gap to expect if each element of the gradient were off by its own size, at random */
    double share_of_plausible; /* the size of backward's side, over the most that its variance may count for */
    double coverage;
    bool has_lost_direction; /* backward gave NaN or Inf along some direction, which therefore was not judged */
    int worst_direction;

    double best_factor;      /* the multiple of the true gradient that best explains backward's */
    double gap_after_factor; /* the gap that this leaves unexplained */
} sec_score;

/* Scores some directions, with backward's noise taken as `noise_factor` times what was measured. */
sec_score sec_score_of(const sec_identity *identities, int directions, double noise_factor);

#endif
