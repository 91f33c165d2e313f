/* From the results of a kernel's test cases to its verdict. A kernel passes if no case failed, and if the cases were
 * sharp enough that a fault would have shown. Otherwise it is inconclusive. */
#ifndef SEC_VERIFY_VERDICT_H
#define SEC_VERIFY_VERDICT_H

#include "verify/case/case_result.h"
#include "verify/case/subject.h"
#include "verify/case/test_case.h"

/* The largest sizes among the cases that passed. They need not have come together. */
typedef struct {
    int64_t dim[SEC_MAX_DIMS];
    int64_t elements; /* of one tensor */
} sec_coverage;

/* A fault beside the one that is reported first. */
typedef struct {
    sec_finding finding;
    sec_case smallest;
} sec_further_fault;

/* The cases of one kind that a kernel declined. */
typedef struct {
    int64_t count;
    sec_case first;
    char reason[SEC_FINDING_TEXT_SIZE]; /* for that one */
} sec_declined_cases;

/* Why too little ran for a pass. */
typedef enum { SEC_NO_SHORTFALL, SEC_TOO_OFTEN_DECLINED, SEC_TOO_SLOW } sec_shortfall;

enum { SEC_MOST_FURTHER_FAULTS = 7 };

typedef struct {
    sec_verdict verdict;
    sec_finding finding;  /* its `what` also holds the reason for any other verdict, or why a pass is blunt */
    bool needs_reference; /* it is inconclusive, and a reference would settle it */
    sec_declared_precision declared; /* at which the kernel was judged */

    double resolution; /* of the output or gradient that is resolved worst, in the median of the ordinary cases that
                          resolved it */
    double worst_resolution; /* of any output or gradient, in any of those cases */
    double bound_fraction;   /* the largest fraction of a bound that an error used, in any case */

    int64_t cases;       /* that ran */
    int64_t unjudged;    /* of those, the ones that left some output or gradient at a low resolution */
    int64_t unsupported; /* further ones, which the kernel declined */
    int64_t left_out;    /* further ones, for which there was no time */
    int64_t forwards;    /* calls of the kernel */
    int64_t backwards;

    sec_declined_cases declined_packed;
    sec_declined_cases declined_layouts;
    sec_shortfall shortfall;

    sec_case failed;   /* for a finding: the case that failed first */
    sec_case smallest; /* and what it has been shrunk to */
    int further_count;
    sec_further_fault further[SEC_MOST_FURTHER_FAULTS];

    sec_coverage covered;
    char warnings[2 * SEC_WARNINGS_SIZE]; /* a line for each; they do not bear on the verdict */
} sec_kernel_result;

/* Adds a case to the counts and the coverage. */
void sec_count_case(const sec_subject *subject, const sec_case *test_case, const sec_case_result *result,
                    sec_kernel_result *total);

/* Reaches the verdict on some cases that have been run, of which only the last may be a failure or an error. */
void sec_reach_verdict(const sec_subject *subject, const sec_case *cases, const sec_case_result *results, int64_t count,
                       sec_kernel_result *kernel_result);

#endif
