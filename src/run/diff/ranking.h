/* The results of a diff, which are held back until all are known so that the worst can be reported first. */
#ifndef SEC_RUN_DIFF_RANKING_H
#define SEC_RUN_DIFF_RANKING_H

#include "core/result.h"

/* From the least grave to the most. */
typedef enum {
    SEC_DIFFERENCE_IN_ATTRIBUTE,
    SEC_DIFFERENCE_MEASURED,  /* in finite numbers, so that it has a relative error */
    SEC_DIFFERENCE_UNMEASURED /* anything else, such as a missing tensor, another shape or a NaN */
} sec_difference_kind;

/* Results are ranked by their verdict, then by the kind of difference, and then by the relative error. */
typedef struct {
    sec_result *result;
    sec_verdict verdict;
    sec_difference_kind kind;
    double relative_error; /* 0 unless the difference was measured; never NaN */
    int64_t arrival;       /* set by the ranking, in which ties keep their order */
} sec_ranked_result;

/* Starts as {0}. */
typedef struct {
    sec_ranked_result *results;
    int64_t count;
} sec_diff_ranking;

/* Holds a result back. */
int sec_ranking_add(sec_diff_ranking *ranking, sec_ranked_result ranked);

/* Adds all results to a report, the worst first. Its text shows only `most_shown` findings of each kind of difference.
 * Returns the number that it leaves out. */
int64_t sec_ranking_report(sec_diff_ranking *ranking, int64_t most_shown, sec_report *report);

/* Releases the ranking. The results themselves belong to their report. */
void sec_ranking_free(sec_diff_ranking *ranking);

#endif
