/* Runs one of a built-in op's well-known mistakes, and measures how well it reproduces a wrong result. */
#ifndef SEC_VERIFY_DIAGNOSE_FORMULA_FIT_H
#define SEC_VERIFY_DIAGNOSE_FORMULA_FIT_H

#include "ops/mistakes/mistake.h"
#include "verify/diagnose/wrong_result.h"

typedef struct {
    const sec_case_run *run;
    const sec_wrong_result *wrong;
    double *tolerance;  /* of each element: its bound, and the rounding of its error */
    double *values;     /* of the latest run */
    double *earlier;    /* of the run before it, while a value is fitted */
    sec_arrays outputs; /* room for every output of a run */

    sec_mistake_choice choice;
    secant_kernel kernel;
    sec_harness harness;
    sec_pool pool;
} sec_formula_fitter;

/* How well a formula reproduces the wrong result. */
typedef struct {
    sec_mistake_choice choice;
    double factor; /* on all of its results */
    double misfit; /* the sum of the squared differences from the wrong result, each in units of its tolerance */
    bool matches;  /* it does so within the tolerances, and in too many digits for chance */
} sec_formula_fit;

/* A fitter must stay at its address, and is closed even if opening it failed. */
int sec_formula_fitter_open(sec_formula_fitter *fitter, const sec_case_run *run, const sec_wrong_result *wrong,
                            const sec_mistaken_op *op);

void sec_formula_fitter_close(sec_formula_fitter *fitter);

/* Computes the wrong result's operand by a formula from some arguments, into `values`. Returns whether it could. */
bool sec_run_formula(sec_formula_fitter *fitter, const sec_formula_fit *formula, const sec_arrays *arguments);

/* Measures a mistake with a given value. */
sec_formula_fit sec_try_mistake(sec_formula_fitter *fitter, const sec_mistake *mistake, double value);

/* Returns the value from which the fit of a mistake starts. */
double sec_starting_value(const sec_formula_fitter *fitter, const sec_mistake *mistake);

/* Measures a mistake. One that has a value gets that which fits best. */
sec_formula_fit sec_fit_mistake(sec_formula_fitter *fitter, const sec_mistake *mistake);

/* Measures the right formula, times the factor that fits best. */
sec_formula_fit sec_fit_common_factor(sec_formula_fitter *fitter, const sec_mistake *no_mistake);

/* Returns whether a formula fits so much worse than a better one that the wrong result tells the two apart. */
bool sec_fits_clearly_worse(const sec_formula_fit *formula, const sec_formula_fit *better);

#endif
