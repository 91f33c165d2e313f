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

    /* These stress one part of a call, and leave the other values ordinary. */
    SEC_TINY_GRAD,   /* upstream gradients close to zero */
    SEC_SCALED_GRAD, /* upstream gradients as large as under loss scaling */
    SEC_MASKED,      /* logits of -Inf */
    SEC_EMPTY,       /* sequences of length zero */
    SEC_VALUE_KINDS
} sec_value_kind;

/* The ways in which tensors lie in memory. */
typedef enum {
    SEC_PACKED,           /* contiguous, in row-major order */
    SEC_GAPS,             /* with gaps between the elements */
    SEC_PITCHED,          /* with gaps between the rows */
    SEC_PERMUTED,         /* in column-major order */
    SEC_BROADCAST,        /* upstream gradients have strides of zero */
    SEC_UNALIGNED,        /* packed, but not starting on a cache line */
    SEC_TRANSPOSED_VIEWS, /* every tensor has two axes swapped, or its second axis innermost */
    SEC_EXPANDED,         /* inputs have a stride of zero along one axis */
    SEC_LAYOUTS
} sec_layout;

/* The names by which users know these, each list ending with NULL. */
extern const char *const sec_value_names[];
extern const char *const sec_layout_names[];

/* A case of more elements than this, in all tensors together, takes gigabytes and minutes. So it is run only as the
 * user asked for it, with no stresses and no variations of it. */
enum { SEC_HUGE_CASE = 1 << 26 };

typedef enum {
    SEC_CHECK_CASE,   /* run every check that applies */
    SEC_SAVE_INPUTS,  /* save the arguments, and call no kernel */
    SEC_TIME_CASE,    /* check nothing, and time the kernel beside its baseline */
    SEC_TRY_KERNEL,   /* call each pass once, to see whether the kernel declines */
    SEC_REPEAT_CASE,  /* call the kernel many times, and check only that its results repeat */
    SEC_TRY_REFERENCE /* pass if the user's reference keeps to its memory, and gives finite outputs */
} sec_case_purpose;

/* What a case is worth to a sweep that has a time limit. */
typedef enum {
    SEC_USUAL_CASE,    /* a neighbouring size covers much the same */
    SEC_TELLING_CASE,  /* no other case is much like it */
    SEC_WANTED_CASE,   /* it is worth going past the limit for, unless it alone would take long */
    SEC_ESSENTIAL_CASE /* without it there is no pass */
} sec_case_worth;

/* Faults that have been found already. A case looks past them, for others. All zero excuses nothing. */
typedef struct {
    bool result[SEC_MAX_TENSORS]; /* by position in the signature: an output, or the gradient of an input */
    bool stray_writes;
    bool aliasing;
} sec_excuses;

typedef struct {
    int64_t dim[SEC_MAX_DIMS];
    double attribute[SEC_MAX_ATTRIBUTES];
    sec_value_kind values;
    sec_layout layout;
    uint64_t seed;
    sec_declared_precision declared; /* if it is set, it takes the place of the descriptor's */

    sec_case_purpose purpose;
    sec_case_worth worth;
    sec_excuses excused;
    bool is_at_model_size; /* smaller cases judge the gradient's formula, so finite differences may do less here */
    bool is_advisory;      /* the signature does not clearly promise such values, so a failure may be a mere warning */
    bool needs_independent_rows; /* it is too large to be worth checking in any other way, and is otherwise left out */
    bool spares_repeats;         /* two runs with the same bits are enough to pass for repeatable */
    bool forces_gradcheck;       /* take finite differences even if the case is large and there is a reference */
    bool checks_jacobian;        /* also take them element by element, if the case is small */
    bool explains;               /* spend further calls on locating and naming a fault */
    bool saves;                  /* hand the tensors to the subject's `save` */
} sec_case;

/* Returns a case with the default attributes, ordinary values, and no dimensions yet. */
sec_case sec_case_default(const sec_signature *signature, uint64_t seed);

static inline sec_sizes sec_case_sizes(const sec_case *test_case) {
    return (sec_sizes){.dim = test_case->dim, .attribute = test_case->attribute};
}

/* Returns whether the kernel's limits allow these sizes, and the signature gives every tensor a valid shape at them. If
 * not, it leaves a message. */
bool sec_case_is_valid(const sec_signature *signature, const sec_case *test_case);

/* Returns the elements of all tensors together, or -1 with a message if one has no valid shape. */
int64_t sec_case_elements(const sec_signature *signature, const sec_case *test_case);

/* Returns about how many multiplications a kernel takes, as far as its signature tells. */
double sec_case_work(const sec_signature *signature, const sec_case *test_case);

/* Returns whether two cases have the same dimensions. */
bool sec_case_same_shape(const sec_case *a, const sec_case *b);

/* Appends the dimensions as "n=3", joined by a separator. */
void sec_case_shape(const sec_signature *signature, const sec_case *test_case, const char *separator, char *text,
                    size_t size);

/* Appends the attributes that the sweep or the user chose, as "eps=1e-06,causal=1". */
void sec_case_attributes(const sec_signature *signature, const sec_case *test_case, char *text, size_t size);

#endif
