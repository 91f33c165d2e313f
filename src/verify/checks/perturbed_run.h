/* A perturbed run imitates one correct implementation of an op: it calls a reference with every argument moved by about
 * one rounding, and with the values that a kernel may approximate moved too. How far such runs fall from the expected
 * values is the noise that a kernel's error is measured against. */
#ifndef SEC_VERIFY_CHECKS_PERTURBED_RUN_H
#define SEC_VERIFY_CHECKS_PERTURBED_RUN_H

#include "verify/exec/case_run.h"

typedef struct {
    sec_case_run *run;
    sec_harness *harness; /* of the reference that is perturbed */
    bool is_native;       /* that is a built-in one in the kernel's arithmetic, whose backward reads its outputs */
    sec_operands results; /* those to compute */
    sec_arrays values;    /* the arguments and results of the latest run */
} sec_perturber;

/* Allocates `values`. The other fields must be filled in. */
int sec_perturber_allocate(sec_perturber *perturber, sec_pool *pool);

/* Makes the run with a given number, on arguments of which any upstream gradient may be NULL. Each odd run moves the
 * arguments the opposite way from the run before it. `roundings` scales all the moves. */
int sec_perturbed_run(sec_perturber *perturber, const sec_arrays *arguments, int number, double roundings);

#endif
