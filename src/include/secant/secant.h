/* The checker as a library, for a kernel and inputs in the caller's own test program. libsecant(3) is the manual. */
#ifndef SECANT_SECANT_H
#define SECANT_SECANT_H

#include <secant/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SECANT_API __attribute__((visibility("default")))

/* The verdicts, which are also the command's exit statuses. */
enum { SECANT_PASS = 0, SECANT_FAIL = 1, SECANT_ERROR = 2, SECANT_INCONCLUSIVE = 3 };

/* Why a check is inconclusive. Later releases may add reasons. */
enum {
    SECANT_REASON_NONE = 0,
    SECANT_REASON_UNRESOLVED = 1,      /* noise, kinks or NaN would have hidden a fault */
    SECANT_REASON_NEEDS_REFERENCE = 2, /* finite differences alone cannot judge this kernel */
    SECANT_REASON_UNSUPPORTED = 3,     /* the kernel declined too many cases, or its limits rule out what was asked */
    SECANT_REASON_TOO_SLOW = 4         /* even the cases that every check needs did not fit the time limit */
};

/* A case, by the options that would run it alone. Later releases append fields. */
typedef struct secant_case {
    const char *shape;
    const char *attributes;
    const char *values;
    const char *layout;
    uint64_t seed;
    double fraction_done; /* of the check, before this case */
} secant_case;

struct secant_result;

/* What to check. Zero is the default of every field. Later releases append fields. */
typedef struct secant_options {
    const char *shape;      /* "n=3,d=513"; the other dimensions are swept */
    const char *attributes; /* "eps=1e-6" */
    const char *values;     /* kinds of values, as --values takes them */
    const char *layout;     /* one layout, as --layout names it */
    /* Host tensors in signature order, of any dtype and strides. One with no data is generated. */
    const secant_tensor *inputs;
    int32_t input_count;
    int32_t thorough;
    uint64_t seed;
    /* What reports call the inputs and then the outputs, where that is not their name in the signature. Any may be
     * NULL. */
    const char *const *names;
    /* Outputs that were computed from `inputs` beforehand, one for each in the signature. They are judged against the
     * reference, and no kernel is called, so the descriptor needs no `forward`. */
    const secant_tensor *outputs;
    double budget; /* as --budget: further cases follow the sweep until so many seconds have passed */
    int64_t quick; /* as --quick: no case has the sizes of a model, and the first fault ends the check */
    /* The sweep is to take about so many seconds. Its cases then run in the order of their worth, and those that would
     * not fit are left out. */
    double time_limit;
    const char *example; /* a shape that the kernel is known to serve, as "n=8,d=64"; it gets a case of its own */
    /* If set, these are called with `user`: before each case, and after a failed check for each further fault. */
    void (*on_case)(void *user, const secant_case *next);
    void (*on_further_fault)(void *user, const struct secant_result *fault);
    void *user;
} secant_options;

/* What a check found. Later releases append fields. */
typedef struct secant_result {
    int32_t verdict;
    int32_t rank; /* of `index` */
    double resolution;
    int64_t cases;
    int64_t index[SECANT_MAX_RANK];
    char tensor[64];
    char diagnosis[32];
    char message[2048]; /* the report, as the command prints it */
    /* The report in parts, for a caller that words its own. */
    int32_t reason;      /* why the verdict is SECANT_INCONCLUSIVE */
    int32_t position;    /* of `tensor` among the inputs and then the outputs; -1 if there is none */
    int32_t is_gradient; /* it is that tensor's gradient that is wrong */
    char summary[512];   /* one line on what was found, with no shape and no advice */
    char details[1024];  /* for a failure, a line on where it is, if that is known, and a line with its diagnosis */
    /* Of any output or gradient in any ordinary case, where `resolution` is the median case's. */
    double worst_resolution;
    char further[2048];  /* for a failure, a line on each other fault that was found */
    char warnings[2048]; /* a line for each */
    char covered[512];   /* the largest sizes that passed */
    int64_t unsupported; /* cases that were declined, beside `cases` */
    int64_t left_out;    /* cases that did not fit the time limit */
    char
        declined[2048]; /* a line on the first shape that was declined, and one on the first layout, with the reasons */
    char headline[1024]; /* for a failure: its case, and what that was shrunk from */
    /* For a failure: the options that replay it. */
    char shape[1024];
    char attributes[1024];
    char values[32];
    char layout[32];
    uint64_t seed;
    int64_t thorough;

    double bound_fraction; /* of a pass: its largest error over the bound */

    /* For a wrong value: a line of digits for each row of a grid, with the tensor's last axis across. 9 is
     * `largest_error`, 0 a millionth of that or less, and x is not finite. It is empty for other failures. */
    char heat_map[2088];
    double largest_error;
    char tensor_shape[128];
} secant_result;

/* Does the work of secant_check, which supplies the sizes of the three structs as the caller compiled them. */
SECANT_API int secant_check_sized(const secant_kernel *kernel, size_t kernel_size, const secant_options *options,
                                  size_t options_size, secant_result *result, size_t result_size);

/* Checks a kernel in the calling thread, and returns the verdict. `options` and `result` may be NULL. */
static inline int secant_check(const secant_kernel *kernel, const secant_options *options, secant_result *result) {
    return secant_check_sized(kernel, sizeof *kernel, options, sizeof *options, result, sizeof *result);
}

/* Returns the signature of a built-in op, or NULL if there is none of that name. */
SECANT_API const char *secant_op_signature(const char *op);

/* What a scan found. Later releases append fields. */
typedef struct secant_scan_result {
    int64_t nan;
    int64_t posinf;
    int64_t neginf;
    int64_t index[SECANT_MAX_RANK]; /* of the first value that is not allowed */
    double min;                     /* of the finite values; NaN if there are none */
    double max;                     /* likewise */
} secant_scan_result;

/* What a scan lets pass, as a mask's -Inf needs. */
enum { SECANT_ALLOW_NEGINF = 1 << 0, SECANT_ALLOW_POSINF = 1 << 1 };

/* Does the work of secant_scan, which supplies the size of the result as the caller compiled it. */
SECANT_API int secant_scan_sized(const secant_tensor *tensor, uint32_t allowed, secant_scan_result *result,
                                 size_t result_size);

/* Looks for NaN and Inf in a host tensor with any strides: SECANT_PASS, SECANT_FAIL, or SECANT_ERROR for a tensor that
 * is not valid. `result` may be NULL. */
static inline int secant_scan(const secant_tensor *tensor, uint32_t allowed, secant_scan_result *result) {
    return secant_scan_sized(tensor, allowed, result, sizeof *result);
}

/* Returns the version of the library that is loaded. */
SECANT_API const char *secant_version(void);

#ifdef __cplusplus
}
#endif

#endif
