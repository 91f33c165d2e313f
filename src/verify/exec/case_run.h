/* A case run is a test case in progress: its operands, their values, and the harness that calls the kernel.
 * Each check is a function on a case run, which returns SEC_FOUND once it has filled in the finding. */
#ifndef SEC_VERIFY_EXEC_CASE_RUN_H
#define SEC_VERIFY_EXEC_CASE_RUN_H

#include "core/random.h"
#include "verify/exec/harness.h"
#include "verify/exec/operand.h"

typedef struct sec_case_run {
    const sec_subject *subject;
    const sec_case *test_case;
    sec_case_result *result;
    sec_finding *finding; /* the result's */

    /* The operands that take part. An output that is only saved for backward is not judged, so it is not among them. */
    sec_operands in;
    sec_operands dout;
    sec_operands out;
    sec_operands din;
    sec_operands arguments; /* `in`, then `dout` */
    sec_operands results;   /* `out`, then `din`: outputs come first, since a wrong output spoils the gradients */
    int64_t elements;       /* of all inputs and outputs together */

    sec_arrays values;   /* the arguments, and the kernel's results for them */
    bool has_results;    /* for `save`: the kernel has run, so that `out` and `din` mean something */
    sec_arrays expected; /* for `save`: what a wrong result should have been, as far as that is known */

    sec_harness harness; /* not open if the results were computed elsewhere */
    sec_random *random;
    sec_pool pool;
} sec_case_run;

/* Fails if the machine has not so many bytes of memory. */
int sec_check_memory_limit(double bytes);

/* Returns whether a case run of so many elements would pass that test, and is not huge. */
bool sec_can_check_whole_case(int64_t elements);

/* Makes a result say that nothing was found, and nothing resolved. */
void sec_reset_case_result(sec_case_result *result);

/* Resets the case's result, and allocates the arguments and results, all zero. It does not open the harness.
 * A case run must stay at its address, and is closed even if opening it failed. */
int sec_case_run_open(sec_case_run *run, const sec_subject *subject, const sec_case *test_case,
                      sec_case_result *result);

/* Does the same for results that were computed elsewhere from the subject's given arguments. Only the operands that
 * have an array take part, and the arrays are used in place. The arguments are rounded to their dtypes there. */
int sec_case_run_open_computed(sec_case_run *run, const sec_subject *subject, const sec_case *test_case,
                               const sec_arrays *results, sec_case_result *result);

void sec_case_run_close(sec_case_run *run);

/* Returns whether checks can call the kernel. */
static inline bool sec_case_run_has_kernel(const sec_case_run *run) {
    return run->harness.subject != NULL;
}

static inline const sec_declared_precision *sec_precision_declared_for(const sec_case_run *run) {
    return sec_subject_precision(run->subject, run->test_case);
}

/* Returns the precision to which the kernel rounds an operand. Unlike the operand's own, it leaves out a declared
 * accuracy. */
static inline sec_precision sec_rounding_of(const sec_case_run *run, const sec_operand *operand) {
    return sec_rounding_precision(run->subject->kernel.dtype, operand->shape.dtype, sec_precision_declared_for(run));
}

/* Returns where the case's result records how sharply an output or an input's gradient was checked. */
sec_sharpness *sec_sharpness_of(const sec_case_run *run, const sec_operand *operand);

/* Starts a finding about an output or an input's gradient, whose text starts with that operand's name.
 * Returns SEC_FOUND. */
int sec_found_in(sec_finding *finding, const sec_operand *operand, sec_diagnosis diagnosis, const char *predicate, ...)
    SEC_PRINTF(4);

#endif
