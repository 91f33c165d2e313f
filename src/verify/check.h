/* The whole check of one kernel: the sweep, its verdict, and for a failure the smallest case and its diagnosis. */
#ifndef SEC_VERIFY_CHECK_H
#define SEC_VERIFY_CHECK_H

#include "verify/case/sweep.h"

/* Runs one case, here or in another process. */
typedef struct {
    void (*run)(void *context, const sec_case *at, sec_case_result *outcome);
    void *context;
} sec_runner;

typedef struct {
    sec_verdict verdict;
    double resolution; /* of the result that is resolved worst, in its median ordinary case */
    double share;      /* the largest part of a bound that any case used */
    int64_t cases, unjudged, unsupported, forwards, backwards;
    sec_finding finding;      /* `what` also holds the reason for any verdict but a pass */
    sec_case first, smallest; /* the case that failed, and what it shrank to */
} sec_kernel_result;

/* `runner` may be NULL, to run the cases in this process. */
void sec_check(const sec_subject *subject, const sec_plan *plan, const sec_runner *runner, sec_kernel_result *conclusion);

/* The conclusion from outcomes that are already there. */
void sec_conclude(const sec_subject *subject, const sec_case *cases, const sec_case_result *outcomes, int64_t count,
                  sec_kernel_result *conclusion);

/* Appends one line: how sharp a pass was, the case of a failure, or else the reason. */
void sec_kernel_result_headline(const sec_subject *subject, const sec_kernel_result *conclusion, char *text, size_t size);

/* shrink.c: from the failing case in `first`, fills in `smallest` and improves the finding. */
void sec_shrink(const sec_subject *subject, const sec_plan *plan, const sec_runner *runner, sec_kernel_result *conclusion);

#endif
