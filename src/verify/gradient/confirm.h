/* From a directional test's score to a verdict. A first test has the same error bars as the one that decides, so that
 * its resolution is true. But it takes fewer directions, and leaves out two costly measurements that can only excuse
 * the kernel: the slopes at a shorter step, and the noise of backward. No kernel fails without those. */
#ifndef SEC_VERIFY_GRADIENT_CONFIRM_H
#define SEC_VERIFY_GRADIENT_CONFIRM_H

#include "verify/gradient/directional_test.h"

typedef struct {
    sec_score score;     /* of the confirming test if there was one, and otherwise of the first */
    bool was_retested;   /* so the test no longer holds the slopes of the first */
    bool claims_slope;   /* backward's gradient is too large to be a rounded zero */
    bool has_seen_slope; /* forward or backward plainly has one, so a faint signal does not mean that there is none */
    bool is_backward_noisy; /* its noise took more than half of the signal */
} sec_judgement;

/* Judges the score of a first test, and returns SEC_FOUND if a confirming test fails. */
int sec_judge_score(sec_directional_test *test, const sec_test_plan *plan, const sec_score *first,
                    sec_judgement *judgement);

/* Runs a first test, and judges its score. */
int sec_test_and_judge(sec_directional_test *test, const sec_test_plan *plan, sec_judgement *judgement);

#endif
