/* A subject is a kernel with all that can judge it. A case is one shape and one set of values to try it on. */
#ifndef SEC_VERIFY_CASE_CASE_H
#define SEC_VERIFY_CASE_CASE_H

#include "core/result.h"
#include "device/device.h"
#include "ops/signature.h"
#include "verify/compare/finding.h"

#include <stdatomic.h>

typedef enum {
    SEC_ORDINARY,
    SEC_TINY,
    SEC_LARGE,
    SEC_SATURATING,
    SEC_ZEROS,
    SEC_BLANK,
    SEC_TIES,
    SEC_REPEATED,
    SEC_OFFSET,
    SEC_NEGATIVE,
    SEC_VALUE_KINDS
} sec_values;

typedef enum { SEC_PACKED, SEC_GAPS, SEC_PITCHED, SEC_PERMUTED, SEC_BROADCAST, SEC_UNALIGNED, SEC_LAYOUTS } sec_layout;

/* Both end with NULL. */
extern const char *const sec_value_names[], *const sec_layout_names[];

/* A case that would pass a result that is half wrong means nothing. */
#define SEC_LOW_RESOLUTION 0.5

/* Both a case and its outcome are plain data. */
typedef struct {
    int64_t dim[SEC_MAX_DIMS];
    double attribute[SEC_MAX_ATTRIBUTES];
    sec_values values;
    sec_layout layout;
    uint64_t seed;
    bool differences; /* take finite differences, even if the case is large and there is a reference */
    bool jacobian;    /* and element by element, if it is small */
    bool explain;     /* spend more calls on locating and naming a fault */
    bool keep;        /* hand the tensors to the subject's `keep` */
    bool only_keep;   /* and run nothing */
    bool only_time;   /* check nothing, and time the kernel beside its rival */
} sec_case;

typedef struct {
    sec_verdict verdict; /* SEC_PASS only says that nothing was found */
    /* For each result, the relative error that would just have failed: infinite if it was not judged. */
    double resolution[SEC_MAX_TENSORS];
    bool flat[SEC_MAX_TENSORS];      /* it is zero, as it should be, so that it has no relative error */
    double allowed[SEC_MAX_TENSORS]; /* against a reference: the norm of the largest error that can pass */
    double share;                    /* the largest part of a bound that was used */
    int64_t forwards, backwards;
    double seconds[2][2]; /* of forward and backward, for the kernel and then its rival */
    sec_finding finding;  /* `what` also holds the reason for a skip or an error */
} sec_case_result;

typedef enum {
    SEC_IN_CHECKER,
    SEC_IN_LOADING,
    SEC_IN_PREPARE,
    SEC_IN_FORWARD,
    SEC_IN_BACKWARD,
    SEC_IN_REFERENCE,
    SEC_IN_DESTROY
} sec_phase;

/* Where a running case is, for a process that outlives it. */
typedef struct {
    atomic_int phase;
    atomic_uint calls;
    const struct sec_harness *rig; /* whose call it is; valid in the running process only */
} sec_watch;

/* Of a kernel's tensors, in signature order, an argument is an input or an output's upstream gradient.
 * A result is an input's gradient or an output. Each is row-major doubles, or NULL if there is none. */
typedef double *sec_arrays[SEC_MAX_TENSORS];

struct sec_case_run;

typedef struct {
    secant_kernel kernel;
    sec_signature signature;
    sec_device *device, host;
    const secant_kernel *plain, *exact; /* a reference in the kernel's arithmetic, and in a wider one */
    secant_kernel own;                  /* the author's reference, if `own.forward` is set */
    const secant_kernel *rival;         /* the device's own kernel for the op, or NULL */
    bool is_fused;
    sec_arrays given; /* arguments to use in place of generated ones */
    sec_watch *watch;
    int (*keep)(void *context, const struct sec_case_run *trial);
    void *context;
} sec_subject;

/* A subject must stay at its address. */
int sec_subject_open(sec_subject *subject, const secant_kernel *kernel, sec_device *device);
void sec_subject_close(sec_subject *subject);

/* Whether the user chose all the inputs, which may then be of any kind. */
static inline bool sec_subject_is_given(const sec_subject *subject) {
    for (int k = 0; k < subject->signature.inputs; k++)
        if (!subject->given[k]) return false;
    return true;
}

static inline bool sec_subject_has_reference(const sec_subject *subject) {
    return subject->exact || subject->own.forward;
}

/* A case with the default attributes, and no dimensions yet. */
sec_case sec_case_default(const sec_subject *subject, uint64_t seed);

/* The elements of all tensors together, or -1 with a message if the signature allows no such shape. */
int64_t sec_case_elements(const sec_signature *signature, const int64_t *dims);

/* Appends the dimensions as "n=3", joined by `separator`. */
void sec_case_shape(const sec_signature *signature, const sec_case *at, const char *separator, char *text, size_t size);

/* Appends the attributes that the sweep or the user chose, as "eps=1e-06,causal=1". */
void sec_case_attributes(const sec_signature *signature, const sec_case *at, char *text, size_t size);

/* Runs every check that applies to one case. */
void sec_run_case(const sec_subject *subject, const sec_case *at, sec_case_result *outcome);

/* Judges results that were computed elsewhere from the subject's given arguments. `keep` holds whatever the verdict. */
void sec_judge_case(const sec_subject *subject, const sec_case *at, double *const *results, sec_case_result *outcome);

#endif
