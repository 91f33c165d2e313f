/* A subject is the kernel under test, together with everything that it can be judged against. */
#ifndef SEC_VERIFY_CASE_SUBJECT_H
#define SEC_VERIFY_CASE_SUBJECT_H

#include "device/device.h"
#include "verify/case/arrays.h"
#include "verify/case/test_case.h"
#include "verify/compare/finding.h"

#include <math.h>
#include <stdatomic.h>

struct sec_case_run;
struct sec_harness;

/* Whose code is running. */
typedef enum {
    SEC_IN_CHECKER,
    SEC_IN_LOADING,
    SEC_IN_PREPARE,
    SEC_IN_FORWARD,
    SEC_IN_BACKWARD,
    SEC_IN_REFERENCE,
    SEC_IN_DESTROY
} sec_phase;

/* Where a running case is. It lies in shared memory, so that a parent process can tell what crashed or hung. */
typedef struct {
    atomic_int phase;                  /* a sec_phase */
    atomic_uint calls;                 /* rises at the start and the end of each call */
    const struct sec_harness *harness; /* whose call it is; valid in the running process only */

    /* On an emulated GPU. The report on the latest call is kept here, since the kernel may end the process over it. */
    double block_seconds; /* that one block may take; 0 for no limit */
    int emulator_outcome; /* a sec_emulator_outcome */
    sec_finding emulator_finding;
} sec_monitor;

/* Writes the tensors of a case somewhere. */
typedef int (*sec_save_function)(void *context, const struct sec_case_run *run);

typedef struct {
    secant_kernel kernel;
    sec_signature signature;
    sec_declared_precision declared;
    sec_device *device; /* runs the kernel */
    sec_device host;    /* runs the references */

    /* The built-in op's reference, or NULL. The wide one computes in a wider type than the kernel, and gives the
     * expected values. The native one computes in the kernel's arithmetic, and shows how much rounding to expect. */
    const secant_kernel *wide_reference;
    const secant_kernel *native_reference;
    bool is_fused;              /* the op is several layers of another op, which is also checked alone */
    bool is_softmax;            /* the op is of the softmax family, whose first input is often masked with -Inf */
    bool is_built_in_reference; /* the kernel is the op's own code */

    /* The descriptor's `reference` in f64, if it has one, which takes the place of the built-in one. The native one is
     * its `reference_f32`, if it has that and computes in f32. */
    secant_kernel user_reference;
    secant_kernel user_native_reference;

    const secant_kernel *baseline; /* the device's own kernel for the op, to time the subject against; or NULL */
    sec_arrays given;              /* arguments to use in place of generated ones */
    const char *const *names;      /* what reports call the tensors; NULL for their names in the signature */
    sec_monitor *monitor;          /* or NULL */
    sec_save_function save;        /* or NULL */
    void *save_context;
} sec_subject;

/* Stands in a descriptor for a pass whose results were computed elsewhere. */
int sec_absent_pass(const secant_call *call);

/* Reads a kernel's signature, and finds its references. With no `device`, the kernel runs on the host.
 * A subject must stay at its address until it is closed. */
int sec_subject_open(sec_subject *subject, const secant_kernel *kernel, sec_device *device);

/* Makes a subject of another one's `user_reference`, in f64. It shares that one's host device, and is not closed. */
int sec_subject_of_reference(sec_subject *subject, const sec_subject *original);

void sec_subject_close(sec_subject *subject);

/* Returns whether the user gave every input. Such inputs may hold anything, even values outside the domain. */
bool sec_subject_has_all_inputs(const sec_subject *subject);

/* Returns whether the user gave any input. */
bool sec_subject_has_any_input(const sec_subject *subject);

/* Returns whether an input gets -Inf among the values `masked`. */
static inline bool sec_subject_masks(const sec_subject *subject, int input) {
    const sec_spec *spec = &subject->signature.tensor[input];
    const bool could_take_neginf = sec_spec_is_real(spec) && !sec_is_fp8(spec->dtype) && spec->low == -INFINITY;
    return spec->takes_neginf || (subject->is_softmax && input == 0 && could_take_neginf);
}

static inline bool sec_subject_has_built_in_reference(const sec_subject *subject) {
    return subject->wide_reference != NULL;
}

static inline bool sec_subject_has_user_reference(const sec_subject *subject) {
    return subject->user_reference.forward != NULL;
}

static inline bool sec_subject_has_reference(const sec_subject *subject) {
    return sec_subject_has_built_in_reference(subject) || sec_subject_has_user_reference(subject);
}

/* Returns whether a case is judged against a reference or by finite differences. Any other is held to the kernel's own
 * results on packed tensors. Expanded inputs are, since their equal rows round alike. */
static inline bool sec_is_judged_on_its_own(const sec_subject *subject, const sec_case *test_case) {
    if (test_case->layout == SEC_PACKED) return true;
    return sec_subject_has_built_in_reference(subject) && test_case->layout != SEC_EXPANDED;
}

/* Returns whether the kernel's backward pass takes or gives a gradient for a tensor of its signature. */
static inline bool sec_subject_differentiates(const sec_subject *subject, int tensor) {
    return subject->kernel.backward && sec_spec_has_gradient(&subject->signature.tensor[tensor]);
}

/* Returns the name of the precision that a descriptor declares, by its field or by its flag; or NULL. */
static inline const char *sec_precision_declared_by(const secant_kernel *kernel) {
    if (kernel->precision) return kernel->precision;
    return kernel->flags & SECANT_TF32 ? "tf32" : NULL;
}

/* Returns the precision at which a case is judged: the case's own declaration, or else the descriptor's. */
static inline const sec_declared_precision *sec_subject_precision(const sec_subject *subject,
                                                                  const sec_case *test_case) {
    return sec_is_declared(&test_case->declared) ? &test_case->declared : &subject->declared;
}

/* Returns what reports call a tensor of the signature. */
const char *sec_subject_tensor_name(const sec_subject *subject, int tensor);

#endif
