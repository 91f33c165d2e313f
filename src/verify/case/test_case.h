/* A test case is one shape, one set of attributes and one set of values to try a kernel on.
 * It is plain data, so that a parent process can hand it to a worker. */
#ifndef SEC_VERIFY_CASE_TEST_CASE_H
#define SEC_VERIFY_CASE_TEST_CASE_H

#include "ops/signature.h"
#include "verify/compare/declared_precision.h"

/* The kinds of values that inputs are filled with. Every kind but the ordinary one is called a stress. */
typedef enum {
    SEC_ORDINARY,   /* standard normal */
    SEC_TINY,       /* close to zero */
    SEC_LARGE,      /* large enough for exp to overflow */
    SEC_SATURATING, /* where sigmoid and tanh are flat */
    SEC_ZEROS,      /* a third of the elements, and a whole row, are exactly zero */
    SEC_BLANK,      /* whole parameters are zero */
    SEC_TIES,       /* few distinct values */
    SEC_REPEATED,   /* indices, or rows of a sequence, that repeat */
    SEC_OFFSET,     /* a mean far above zero, so that a one-pass variance cancels */
    SEC_NEGATIVE,   /* a mean far below zero, so that exp underflows */
    SEC_VALUE_KINDS
} sec_value_kind;

/* The ways in which tensors lie in memory. */
typedef enum {
    SEC_PACKED,    /* contiguous, in row-major order */
    SEC_GAPS,      /* with gaps between the elements */
    SEC_PITCHED,   /* with gaps between the rows */
    SEC_PERMUTED,  /* in column-major order */
    SEC_BROADCAST, /* upstream gradients have strides of zero */
    SEC_UNALIGNED, /* packed, but not starting on a cache line */
    SEC_LAYOUTS
} sec_layout;

/* The names by which users know these, each list ending with NULL. */
extern const char *const sec_value_names[];
extern const char *const sec_layout_names[];

typedef enum {
    SEC_CHECK_CASE,  /* run every check that applies */
    SEC_SAVE_INPUTS, /* save the arguments, and call no kernel */
    SEC_TIME_CASE    /* check nothing, and time the kernel beside its baseline */
} sec_case_purpose;

typedef struct {
    int64_t dim[SEC_MAX_DIMS];
    double attribute[SEC_MAX_ATTRIBUTES];
    sec_value_kind values;
    sec_layout layout;
    uint64_t seed;
    sec_declared_precision declared; /* if it is set, it takes the place of the descriptor's */

    sec_case_purpose purpose;
    bool forces_gradcheck; /* take finite differences even if the case is large and there is a reference */
    bool checks_jacobian;  /* also take them element by element, if the case is small */
    bool explains;         /* spend further calls on locating and naming a fault */
    bool saves;            /* hand the tensors to the subject's `save` */
} sec_case;

/* Returns a case with the default attributes, ordinary values, and no dimensions yet. */
sec_case sec_case_default(const sec_signature *signature, uint64_t seed);

/* Returns whether the signature gives every tensor a valid shape at these dimensions. If not, it leaves a message. */
bool sec_case_is_valid(const sec_signature *signature, const sec_case *test_case);

/* Returns the elements of all tensors together, or -1 with a message for a case that is not valid. */
int64_t sec_case_elements(const sec_signature *signature, const sec_case *test_case);

/* Returns whether two cases have the same dimensions. */
bool sec_case_same_shape(const sec_case *a, const sec_case *b);

/* Appends the dimensions as "n=3", joined by a separator. */
void sec_case_shape(const sec_signature *signature, const sec_case *test_case, const char *separator, char *text,
                    size_t size);

/* Appends the attributes that the sweep or the user chose, as "eps=1e-06,causal=1". */
void sec_case_attributes(const sec_signature *signature, const sec_case *test_case, char *text, size_t size);

#endif
