/* Keeps a check to a time limit, for a kernel whose speed is not known beforehand. An interpreted one may take a
 * millisecond for each row and nothing for each column, so a case's time is predicted from that of the most similar
 * case that has run. */
#ifndef SEC_VERIFY_PACE_H
#define SEC_VERIFY_PACE_H

#include "verify/run_case.h"

enum { SEC_MOST_TIMED_SHAPES = 256 };

typedef struct {
    int64_t dim[SEC_MAX_DIMS];
    int64_t elements;
    double seconds; /* the least that a case of this shape has taken */
} sec_timed_shape;

typedef struct {
    const sec_runner *runner; /* that does the work */
    const sec_signature *signature;
    double time_limit;
    double start;
    bool admits_slow_cases;
    double deadline; /* of the cases that are neither essential nor wanted */

    sec_timed_shape timed[SEC_MOST_TIMED_SHAPES];
    int timed_count;
    double least_seconds;         /* of them all */
    double most_seconds_to_rerun; /* once a case has failed, for each variation of it; otherwise 0 */
    int64_t failed_elements;      /* of the first case that failed */
} sec_pace;

/* Starts the clock. Returns a runner that times each case, and that skips a slow variation of a failure. The pace must
 * stay at its address while that is used. */
sec_runner sec_pace_start(sec_pace *pace, const sec_runner *runner, const sec_signature *signature, double time_limit);

/* Returns whether there is time for a case. */
bool sec_pace_allows(const sec_pace *pace, const sec_case *test_case);

/* Gives the cases as much time again as they have had. */
void sec_pace_grant_overtime(sec_pace *pace);

/* Puts the cases of more worth first, and otherwise keeps their order. All but the essential ones spare repeats. */
int sec_order_by_worth(sec_case *cases, int64_t count);

#endif
