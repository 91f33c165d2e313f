/* A spec is what a signature says of one tensor, such as "ids[n]<v": its name, shape, dtype and allowed values. */
#ifndef SEC_OPS_SPEC_H
#define SEC_OPS_SPEC_H

#include "core/tensor.h"
#include "ops/extent.h"

/* The bytes for the name of a tensor, a dimension or an attribute. */
enum { SEC_NAME_SIZE = 48 };

/* The bytes for all the warnings about one kernel. */
enum { SEC_WARNINGS_SIZE = 1024 };

/* What the elements of a tensor mean. */
typedef enum {
    SEC_NUMBERS,
    SEC_INDEX,  /* below `bound`, and from 0 unless the domain starts elsewhere */
    SEC_LENGTH, /* up to `bound`; what lies past a length along that dimension is padding */
    SEC_MASK    /* 0 or 1 */
} sec_content;

typedef struct {
    char name[SEC_NAME_SIZE];
    int rank;
    sec_extent extent[SECANT_MAX_RANK];
    secant_dtype dtype;           /* 0 for the kernel's dtype */
    secant_dtype reference_dtype; /* in which a reference gets it; 0 for the reference's own */
    sec_content content;
    sec_extent bound; /* of an index or a length */

    /* The domain: the interval of allowed values. An open end is not in it. */
    double low;
    double high;
    bool low_open;
    bool high_open;

    /* A further value of an index, which marks an element to be left out. */
    bool has_ignored_value;
    int ignored_attribute; /* that holds the value; or -1 */
    double ignored_value;  /* if there is no such attribute */

    double scale; /* the standard deviation of a parameter, under every stress; or 0 */

    bool takes_neginf; /* its elements may be -Inf, as masked logits are */

    bool constant; /* it has no gradient */
    bool saved;    /* it is an output that only backward reads */
    bool sparse;   /* its gradient has at most `rows` rows */
    sec_extent rows;
    bool accumulates;         /* backward adds to its gradient */
    bool is_mutated;          /* an input that either pass may overwrite, or an output that backward may */
    bool is_upstream_mutated; /* backward may overwrite this output's upstream gradient */

    /* For a tensor that is updated in place: on the input its position among the outputs, and on the output its
     * position among the inputs. Otherwise -1. */
    int in_place_with;
} sec_spec;

/* Returns the first axis whose extent uses a dimension, or -1. */
int sec_spec_axis(const sec_spec *spec, int dim);

/* Whether a tensor's shape, or the values that it may have, depend on an attribute. */
bool sec_spec_uses_attribute(const sec_spec *spec, int attribute);

/* Describes the contiguous tensor, with no data, that a spec gives at these dimensions. `dtype` is the kernel's. Fails
 * for a tensor that would be empty or too large. */
int sec_spec_tensor(const sec_spec *spec, sec_sizes sizes, secant_dtype dtype, secant_tensor *tensor);

/* Whether two tensors have the same shape at all sizes. */
bool sec_specs_have_same_shape(const sec_spec *a, const sec_spec *b);

/* Returns the least and the most value of a tensor of integers: what its dtype, its domain and its bound all allow. */
sec_integer_range sec_spec_integers(const sec_spec *spec, sec_sizes sizes);

/* Returns the value that marks an index to be left out. The spec must have one. */
double sec_spec_ignored_value(const sec_spec *spec, sec_sizes sizes);

static inline bool sec_spec_has_integer_dtype(const sec_spec *spec) {
    return spec->dtype && !sec_is_float(spec->dtype);
}

/* Whether a tensor holds real numbers, and not integers or a mask. */
static inline bool sec_spec_is_real(const sec_spec *spec) {
    return spec->content == SEC_NUMBERS && !sec_spec_has_integer_dtype(spec);
}

/* Whether a tensor has a gradient: din for an input, and dout for an output. One in fp8 is quantised data, and has
 * none. */
static inline bool sec_spec_has_gradient(const sec_spec *spec) {
    return sec_spec_is_real(spec) && !sec_is_fp8(spec->dtype) && !spec->constant && !spec->saved;
}

/* Whether a value lies in a tensor's domain. */
static inline bool sec_spec_allows(const sec_spec *spec, double x) {
    const bool meets_low = spec->low_open ? x > spec->low : x >= spec->low;
    const bool meets_high = spec->high_open ? x < spec->high : x <= spec->high;
    return meets_low && meets_high;
}

#endif
