/* An operand describes one array of a call at one test case: an input, an output, or the gradient of either.
 * Checks loop over lists of operands, and look up their values in whichever sec_arrays they are working on. */
#ifndef SEC_VERIFY_EXEC_OPERAND_H
#define SEC_VERIFY_EXEC_OPERAND_H

#include "core/pool.h"
#include "verify/case/arrays.h"
#include "verify/compare/precision.h"

/* Which field of sec_arrays, and of secant_call, holds an operand. */
typedef enum { SEC_IN, SEC_OUT, SEC_DOUT, SEC_DIN } sec_operand_role;

typedef struct {
    sec_operand_role role;
    int index;            /* in that field: among the inputs for `in` and `din`, and otherwise among the outputs */
    int tensor;           /* its position in the signature, counting the inputs and then the outputs */
    const char *name;     /* as reports give it: "x", or "the gradient of x" */
    const sec_spec *spec; /* what the signature says of the tensor */
    secant_tensor shape;  /* packed, in the kernel's dtype for it, and with no data */
    int64_t count;        /* of elements */
    sec_precision precision;
} sec_operand;

typedef struct {
    const sec_operand *first;
    const sec_operand *end;
} sec_operands;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `operand` is a name that is being declared */
#define SEC_EACH(operand, list) for (const sec_operand *operand = (list).first; operand < (list).end; operand++)

static inline int sec_operand_count(sec_operands list) {
    return (int)(list.end - list.first);
}

static inline bool sec_operand_is_float(const sec_operand *operand) {
    return sec_is_float(operand->shape.dtype);
}

/* Returns the index along an axis of the element with a row-major position. */
static inline int64_t sec_operand_coordinate(const sec_operand *operand, int axis, int64_t position) {
    return position / operand->shape.stride[axis] % operand->shape.shape[axis];
}

/* Returns an operand's array, or NULL if `arrays` has none for it. */
double *sec_array(const sec_arrays *arrays, const sec_operand *operand);

/* Makes `values` an operand's array. */
void sec_set_array(sec_arrays *arrays, const sec_operand *operand, double *values);

/* Gives each operand of a list a new array of zeros. */
int sec_allocate_arrays(sec_arrays *arrays, sec_operands list, sec_pool *pool);

/* Gives each operand of a list a new array, with a copy of its values in `from`, or zeros if it has none there. */
int sec_copy_arrays(sec_arrays *arrays, const sec_arrays *from, sec_operands list, sec_pool *pool);

#endif
