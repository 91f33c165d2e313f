/* From a directional test's score to a verdict. A first test that looks suspicious is followed by a confirming test, in
 * fresh directions and with wider error bars, and only that one can fail the kernel. */
#ifndef SEC_VERIFY_GRADIENT_CONFIRM_H
#define SEC_VERIFY_GRADIENT_CONFIRM_H

#include "verify/gradient/directional_test.h"

typedef struct {
    sec_score score;     /* of the confirming test if there was one, and otherwise of the first */
    bool was_retested;   /* so the test no longer holds the slopes of the first */
    bool has_seen_slope; /* the first test plainly saw one, so a signal of zero does not mean that there is none */
} sec_judgement;

/* Judges the score of a first test, and returns SEC_FOUND if a confirming test fails. */
int sec_judge_score(sec_directional_test *test, const sec_test_plan *plan, const sec_score *first,
                    sec_judgement *judgement);

/* Runs a first test, and judges its score. */
int sec_test_and_judge(sec_directional_test *test, const sec_test_plan *plan, sec_judgement *judgement);

#endif
