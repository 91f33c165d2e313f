/* A spec is what a signature says of one tensor, such as "ids[n]<v": its name, shape, dtype and allowed values. */
#ifndef SEC_OPS_SPEC_H
#define SEC_OPS_SPEC_H

#include "core/tensor.h"
#include "ops/extent.h"

/* The bytes for the name of a tensor, a dimension or an attribute. */
enum { SEC_NAME_SIZE = 48 };

/* What the elements of a tensor mean. */
typedef enum {
    SEC_NUMBERS,
    SEC_INDEX,  /* from 0 to below `bound` */
    SEC_LENGTH, /* up to `bound`; what lies past a length along that dimension is padding */
    SEC_MASK    /* 0 or 1 */
} sec_content;

typedef struct {
    char name[SEC_NAME_SIZE];
    int rank;
    sec_extent extent[SECANT_MAX_RANK];
    secant_dtype dtype; /* 0 for the kernel's dtype */
    sec_content content;
    sec_extent bound; /* of an index or a length */

    /* The domain: the interval of allowed values. An open end is not in it. */
    double low;
    double high;
    bool low_open;
    bool high_open;

    bool constant; /* it has no gradient */
    bool saved;    /* it is an output that only backward reads */
    bool sparse;   /* its gradient has at most `rows` rows */
    sec_extent rows;

    /* For a tensor that is updated in place: on the input its position among the outputs, and on the output its
     * position among the inputs. Otherwise -1. */
    int in_place_with;
} sec_spec;

/* Returns the first axis whose extent uses a dimension, or -1. */
int sec_spec_axis(const sec_spec *spec, int dim);

/* Describes the contiguous tensor, with no data, that a spec gives at these dimensions. `dtype` is the kernel's. Fails
 * for a tensor that would be empty or too large. */
int sec_spec_tensor(const sec_spec *spec, const int64_t *dims, secant_dtype dtype, secant_tensor *tensor);

/* Whether a tensor holds real numbers, and not integers or a mask. */
static inline bool sec_spec_is_real(const sec_spec *spec) {
    return spec->content == SEC_NUMBERS && spec->dtype != SECANT_I32;
}

/* Whether a tensor has a gradient: din for an input, and dout for an output. */
static inline bool sec_spec_has_gradient(const sec_spec *spec) {
    return sec_spec_is_real(spec) && !spec->constant && !spec->saved;
}

/* Whether a value lies in a tensor's domain. */
static inline bool sec_spec_allows(const sec_spec *spec, double x) {
    const bool meets_low = spec->low_open ? x > spec->low : x >= spec->low;
    const bool meets_high = spec->high_open ? x < spec->high : x <= spec->high;
    return meets_low && meets_high;
}

#endif
