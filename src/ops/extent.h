/* An extent is the length of an axis: integer arithmetic on a signature's dimensions and attributes, such as "4*h+1" or
 * "(w+2*pad-r)/stride+1". It is plain data, as a program for a stack machine. */
#ifndef SEC_OPS_EXTENT_H
#define SEC_OPS_EXTENT_H

#include <stdbool.h>
#include <stdint.h>

enum { SEC_MOST_EXTENT_STEPS = 48, SEC_MOST_EXTENT_NUMBERS = 12 };

typedef enum {
    /* These push a value. */
    SEC_PUSH_NUMBER,
    SEC_PUSH_DIM,
    SEC_PUSH_ATTRIBUTE,

    /* These replace the top two values. Division rounds down, and a remainder has the divisor's sign, as in Python. */
    SEC_ADD,
    SEC_SUBTRACT,
    SEC_MULTIPLY,
    SEC_DIVIDE,
    SEC_REMAINDER
} sec_extent_operation;

typedef struct {
    uint8_t operation; /* a sec_extent_operation */
    uint8_t position;  /* of what it pushes: among the extent's numbers, or the signature's dimensions or attributes */
} sec_extent_step;

/* An extent with no steps is absent. */
typedef struct {
    int steps;
    int numbers;
    sec_extent_step step[SEC_MOST_EXTENT_STEPS];
    int64_t number[SEC_MOST_EXTENT_NUMBERS];
} sec_extent;

/* The value of each dimension and of each attribute, in the order of the signature. */
typedef struct {
    const int64_t *dim;
    const double *attribute;
} sec_sizes;

/* Gives the value of an extent. Returns false if it overflows, divides by zero, or uses an attribute that is not a
 * whole number. */
bool sec_extent_evaluate(const sec_extent *extent, sec_sizes sizes, int64_t *value);

/* Returns the value of an extent as a length: 0 if it is negative, and -1 if it has none. */
int64_t sec_extent_value(const sec_extent *extent, sec_sizes sizes);

/* Whether a dimension occurs in an extent. */
bool sec_extent_uses(const sec_extent *extent, int dim);

/* Whether an attribute occurs in an extent. */
bool sec_extent_uses_attribute(const sec_extent *extent, int attribute);

/* For an extent k*d, returns the dimension d and puts k in `blocks`. Returns -1 for any other extent. */
int sec_extent_dim(const sec_extent *extent, int64_t *blocks);

/* Whether an extent is just that dimension. */
bool sec_extent_is_dim(const sec_extent *extent, int dim);

/* Whether two extents have the same value, however they are written. */
bool sec_extents_are_same(const sec_extent *a, const sec_extent *b);

#endif
