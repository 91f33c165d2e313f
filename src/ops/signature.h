/* A parsed signature: tensors, the dimensions that size them, and attributes. secant-kernel(3) has the grammar. */
#ifndef SEC_OPS_SIGNATURE_H
#define SEC_OPS_SIGNATURE_H

#include "core/tensor.h"

enum {
    SEC_MAX_TENSORS = 128, /* inputs and outputs together */
    SEC_MAX_DIMS = 16,
    SEC_MAX_ATTRIBUTES = 16,
    SEC_MAX_CHOICES = 8,
    SEC_MAX_TERMS = 4,
    SEC_MAX_FACTORS = 4,
    SEC_NAME_SIZE = 48
};

/* A sum of terms, each coefficient * dimensions / divisor. */
typedef struct {
    int terms;
    struct sec_term {
        int64_t coefficient, divisor;
        int factors;
        int8_t dim[SEC_MAX_FACTORS];
    } term[SEC_MAX_TERMS];
} sec_extent;

typedef enum {
    SEC_NUMBERS,
    SEC_INDEX,  /* below `bound` */
    SEC_LENGTH, /* up to `bound`; what lies past it along that dimension is padding */
    SEC_MASK    /* 0 or 1 */
} sec_content;

typedef struct {
    char name[SEC_NAME_SIZE];
    int rank;
    sec_extent extent[SECANT_MAX_RANK];
    secant_dtype dtype; /* 0: the kernel's */
    sec_content content;
    sec_extent bound;
    double low, high; /* the domain */
    bool low_open, high_open;
    bool constant; /* has no gradient */
    bool saved;    /* an output that only backward reads */
    bool sparse;   /* its gradient is at most `rows` rows */
    sec_extent rows;
    int partner; /* the tensor on the other side that shares its memory, counted on that side; or -1 */
} sec_spec;

typedef struct {
    char name[SEC_NAME_SIZE];
    int64_t multiple, min, max;
} sec_dim;

/* The first choice is the default. */
typedef struct {
    char name[SEC_NAME_SIZE];
    int choices;
    double choice[SEC_MAX_CHOICES];
} sec_attribute;

typedef struct {
    int inputs, outputs, dims, attributes;
    sec_dim dim[SEC_MAX_DIMS];
    sec_attribute attribute[SEC_MAX_ATTRIBUTES];
    sec_spec tensor[SEC_MAX_TENSORS]; /* the inputs, then the outputs */
} sec_signature;

int sec_signature_parse(sec_signature *signature, const char *text);

/* Apply a descriptor's `limits` and `attributes`, either of which may be NULL. New attributes need `may_add`. */
int sec_signature_limit(sec_signature *signature, const char *limits);
int sec_signature_pin(sec_signature *signature, const char *attributes, bool may_add);

/* Positions by name, or -1. */
int sec_find_dim(const sec_signature *signature, const char *name);
int sec_find_attribute(const sec_signature *signature, const char *name);

/* -1 on overflow. */
int64_t sec_extent_value(const sec_extent *extent, const int64_t *dims);
bool sec_extent_uses(const sec_extent *extent, int dim);

/* The dimension d of an extent k*d, with k in `blocks`; -1 for any other extent. */
int sec_extent_dim(const sec_extent *extent, int64_t *blocks);

/* The first axis whose extent uses a dimension, or -1. */
int sec_spec_axis(const sec_spec *spec, int dim);

/* The contiguous tensor, with no data, that a spec describes at these dimensions. */
int sec_spec_tensor(const sec_spec *spec, const int64_t *dims, secant_dtype dtype, secant_tensor *tensor);

static inline bool sec_spec_is_real(const sec_spec *spec) {
    return spec->content == SEC_NUMBERS && spec->dtype != SECANT_I32;
}

static inline bool sec_spec_has_gradient(const sec_spec *spec) {
    return sec_spec_is_real(spec) && !spec->constant && !spec->saved;
}

static inline bool sec_spec_allows(const sec_spec *spec, double x) {
    return (spec->low_open ? x > spec->low : x >= spec->low) && (spec->high_open ? x < spec->high : x <= spec->high);
}

#endif
