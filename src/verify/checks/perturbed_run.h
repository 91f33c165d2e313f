/* A perturbed run imitates one correct implementation of an op. How far such runs fall from the expected values is the
 * noise that a kernel's error is measured against. It has three parts here, and noise_model.h adds storage:
 *
 *   conditioning          every argument is moved by about one rounding
 *   intermediate values   they round, as far as the kind of reference can show that
 *   the order of sums     a sum errs as it does when it is taken term by term, which is the worst usual order */
#ifndef SEC_VERIFY_CHECKS_PERTURBED_RUN_H
#define SEC_VERIFY_CHECKS_PERTURBED_RUN_H

#include "verify/checks/rounding_probe.h"

/* Where the second and third parts come from. */
typedef enum {
    SEC_ROUNDS_NOWHERE,    /* they are left out, which leaves the conditioning of the function */
    SEC_BREAKS_TIES,       /* the same, with moves so small that they do no more than that */
    SEC_ROUNDS_BUILT_IN,   /* a native reference computes in the kernel's arithmetic, and marks what else may round */
    SEC_ROUNDS_ON_REQUEST, /* the user's reference imitates them itself: SECANT_IMITATES_ROUNDING */
    SEC_ROUNDS_UNSEEN,     /* it does not, and is measured from outside: rounding_probe.h and sum_length.h */
    SEC_ROUNDS_AS_KERNEL   /* the kernel stands in for a reference, and really rounds */
} sec_rounding_source;

typedef struct {
    sec_case_run *run;
    sec_rounding_source source;
    sec_harness *wide;           /* gives the expected values */
    sec_harness *native;         /* the same function in the kernel's arithmetic, or NULL */
    sec_operands results;        /* those to compute */
    sec_precision intermediate;  /* the narrowest type in which the kernel may keep a value on the way to those */
    const sec_arrays *arguments; /* of which any upstream gradient may be NULL */
    const sec_arrays *expected;
    bool keeps_ties; /* in every run */

    sec_arrays values;                 /* the arguments and results of the latest run */
    const sec_arrays *rounding_scales; /* of the outputs; NULL for one that has none */
    double noise_at_scale;             /* the noise of an output whose rounding scale is 1 */
    bool has_indices;                  /* among the outputs */
    sec_rounding_probe probe;
    double terms[2 * SEC_MAX_TENSORS]; /* of the sums in each result, if they are measured from outside */
    sec_pool *pool;
} sec_perturber;

/* Returns a perturber that is set up as another is, and has made no run. */
sec_perturber sec_perturber_like(const sec_perturber *other);

/* Allocates `values`. The fields before it must be filled in. */
int sec_perturber_allocate(sec_perturber *perturber, sec_pool *pool);

typedef struct {
    int number;       /* from 0 for each set of arguments; an odd run moves them the opposite way from the one before */
    double roundings; /* scales the moves */
    bool keeps_ties;  /* elements of equal magnitude move equally, as they would round */
    bool shifts;      /* all elements of the inputs move the same way, which parts a from -a but no equal elements */
    bool to_nearest; /* for a reference that imitates rounding: nothing is random, and the arguments stay as they are */
} sec_perturbation;

/* Makes one run, whose results are left in `values`. */
int sec_perturbed_run(sec_perturber *perturber, sec_perturbation perturbation);

#endif
