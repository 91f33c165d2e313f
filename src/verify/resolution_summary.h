/* How sharply each result was checked, over all the cases of a sweep.
 *
 * A tensor of the signature stands here for the result that is judged: its gradient if it is an input. */
#ifndef SEC_VERIFY_RESOLUTION_SUMMARY_H
#define SEC_VERIFY_RESOLUTION_SUMMARY_H

#include "verify/case/case_result.h"
#include "verify/case/subject.h"

/* The cases that were run. */
typedef struct {
    const sec_subject *subject;
    const sec_case *cases;
    const sec_case_result *results;
    int64_t count;
    double *resolutions; /* working memory for a median, with room for every case */
} sec_sweep_record;

/* One result over the ordinary cases, or over all cases if the user chose another kind of values. Stresses can fail a
 * kernel, but they rightly drown some results in rounding, so they never make it inconclusive. */
typedef struct {
    int64_t cases;
    int64_t unjudged; /* cases that neither resolved it nor showed it to be rightly zero */
    int64_t resolved; /* cases with a resolution */
    double median;    /* of those resolutions; 0 if there are none */
    double worst;
    double best_unresolved; /* the best resolution among the other cases */
    double error_at_zero;   /* the largest, among the cases in which it is rightly zero */
    sec_limit limit;        /* the one that most of the unjudged cases name, or else most of the others */
    bool has_strange_integer;
} sec_resolution_summary;

const sec_sharpness *sec_sharpness_in(const sec_subject *subject, const sec_case_result *result, int tensor);

/* Returns whether a case neither resolved a result nor showed it to be rightly zero. */
bool sec_is_unjudged(const sec_sharpness *sharpness);

sec_resolution_summary sec_summarise_resolutions(const sec_sweep_record *record, int tensor);

/* Returns whether so many cases left a result unjudged that the kernel cannot pass. */
bool sec_is_too_often_unjudged(const sec_resolution_summary *summary);

#endif
