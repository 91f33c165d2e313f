/* A harness calls one kernel at one test case. It owns the kernel's memory, and takes and gives row-major doubles, so
 * that no check has to know the kernel's dtype, layout or device.
 *
 * A call returns SEC_FOUND if the kernel reports a failure or breaks the contract, with the finding in the case's
 * result, and SEC_UNSUPPORTED if the kernel declines its arguments. */
#ifndef SEC_VERIFY_EXEC_HARNESS_H
#define SEC_VERIFY_EXEC_HARNESS_H

#include "verify/case/case_result.h"
#include "verify/exec/device_copies.h"

/* What the results and the workspace hold before a call. */
typedef enum {
    SEC_PREFILL_NAN = SECANT_FILL_NAN,     /* with NaN as canaries */
    SEC_PREFILL_ZEROS = SECANT_FILL_ZEROS, /* with finite canaries */
    SEC_PREFILL_ONES = SECANT_FILL_ONES    /* with NaN as canaries, and zeros in the workspace */
} sec_prefill;

/* Functions that run around each forward pass, with `context`. */
typedef struct {
    int (*before)(void *context); /* the inputs are in place */
    void (*after)(void *context);
    void *context;
} sec_forward_hooks;

typedef struct sec_harness {
    /* Settings, which may be changed between calls. */
    sec_prefill prefill;
    bool checks_writes;            /* set the canaries before each call, and look for stray writes after it */
    const sec_arrays *initial_din; /* what a backward pass that accumulates is to add to; NULL for zeros */
    uint32_t shared_aliases;       /* a bit for each of the signature's aliases whose two buffers are to be the same */
    bool is_filled_by_caller;      /* the caller writes the arguments into the buffers itself, before each call */
    sec_forward_hooks hooks;       /* or all NULL */

    const sec_subject *subject; /* NULL while the harness is not open */
    sec_case_result *result;
    bool is_reference;
    bool has_backward;
    bool is_timed;
    sec_pass_seconds seconds; /* of the latest calls if they are timed, without any copies */

    sec_launch launch;
    secant_note note; /* from the latest call */
    sec_call_buffers buffers;
    sec_device_copies device_copies;
    const double *inputs[SEC_MAX_TENSORS]; /* as they were last set, since a call in place overwrites its input */
} sec_harness;

/* Opens a harness for the subject's kernel or for one of its references. A reference always gets packed tensors.
 * A harness must stay at its address, and is closed even if opening it failed. */
int sec_harness_open(sec_harness *harness, const sec_subject *subject, const secant_kernel *kernel,
                     const sec_case *test_case, sec_case_result *result);

/* Does nothing to a harness that is all zero. */
void sec_harness_close(sec_harness *harness);

/* Sets an input; NULL stands for zeros. If the kernel updates it in place, the values must last until it is set
 * again. */
void sec_harness_set_in(sec_harness *harness, int input, const double *values);

/* Returns the memory in which a reference in f64 reads an input, so that values can be built there and then set with no
 * copy. It is NULL for any other harness, and for an input that is updated in place. */
double *sec_harness_input_buffer(const sec_harness *harness, int input);

/* Sets the upstream gradient of an output; NULL stands for zeros. */
void sec_harness_set_dout(sec_harness *harness, int output, const double *values);

/* Sets every input from `in`. */
void sec_harness_set_inputs(sec_harness *harness, const sec_arrays *arguments);

/* Sets every input from `in`, and every upstream gradient from `dout`. */
void sec_harness_set_arguments(sec_harness *harness, const sec_arrays *arguments);

int sec_harness_forward(sec_harness *harness);

/* Must follow a forward pass. */
int sec_harness_backward(sec_harness *harness);

void sec_harness_get_out(const sec_harness *harness, int output, double *values);

/* Gives an input's gradient, dense even if the kernel's is sparse. A sparse row that is out of range is a finding. */
int sec_harness_get_din(const sec_harness *harness, int input, double *values);

/* Gives an input as the kernel sees it. In the expanded layout that differs from what was set. */
void sec_harness_get_in(const sec_harness *harness, int input, double *values);

/* Gives an upstream gradient as the kernel sees it. In a broadcast layout that differs from what was set. */
void sec_harness_get_dout(const sec_harness *harness, int output, double *values);

/* Changes an output between the forward pass and the backward pass that reads it. */
void sec_harness_overwrite_out(sec_harness *harness, int output, const double *values);

/* Sets the arguments, calls the kernel, and fills those arrays of `out` and `din` in `results` that are not NULL.
 * It leaves out the backward pass if no gradient is asked for. */
int sec_harness_run(sec_harness *harness, const sec_arrays *arguments, const sec_arrays *results);

/* For a signal handler: returns whether a faulting address lies in a guard page, and if so fills in the finding. */
bool sec_harness_explain_fault(const sec_harness *harness, const void *address, sec_finding *finding);

#endif
