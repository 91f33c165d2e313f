/* A parsed signature, such as "x[n,d], weight[d] -> y[n,d]; eps=1e-5|0.01": tensors, the dimensions that size them, and
 * attributes, together with what the descriptor's other texts add. It is plain data. ops/syntax has the parsers, and
 * secant-kernel(3) the grammar. */
#ifndef SEC_OPS_SIGNATURE_H
#define SEC_OPS_SIGNATURE_H

#include "ops/spec.h"

enum {
    SEC_MAX_TENSORS = 128, /* inputs and outputs together */
    SEC_MAX_DIMS = 16,
    SEC_MAX_ATTRIBUTES = 16,
    SEC_MAX_CHOICES = 8,       /* of one attribute */
    SEC_MAX_LISTED_SIZES = 16, /* of one dimension */
    SEC_MAX_RELATIONS = 16,
    SEC_MAX_ALIASES = 16
};

/* A named dimension, with the sizes that the kernel's limits allow it. */
typedef struct {
    char name[SEC_NAME_SIZE];
    int64_t multiple;
    int64_t min;
    int64_t max;

    /* If there are any, it has only these. They are in rising order, and meet the limits above. */
    int listed;
    int64_t listed_size[SEC_MAX_LISTED_SIZES];
} sec_dim;

/* An attribute, with the values at which it is checked. choice[0] is its default. */
typedef struct {
    char name[SEC_NAME_SIZE];
    int choices;
    double choice[SEC_MAX_CHOICES];
} sec_attribute;

typedef enum { SEC_LESS, SEC_AT_MOST, SEC_EQUAL, SEC_UNEQUAL, SEC_AT_LEAST, SEC_GREATER } sec_comparator;

/* A limit that is about more than one dimension's own sizes, such as "k<=d". "h%g" is kept as "h%g = 0". */
typedef struct {
    sec_extent left;
    sec_comparator comparator;
    sec_extent right;
    char text[SEC_NAME_SIZE]; /* as it was written */
} sec_relation;

/* A tensor of a signature, or its gradient. */
typedef struct {
    int tensor;
    bool is_gradient;
} sec_buffer_name;

/* A result that may be written into the buffer of an argument of the same pass. */
typedef struct {
    sec_buffer_name result;
    sec_buffer_name argument;
} sec_alias;

typedef struct {
    int inputs;
    int outputs;
    int dims;
    int attributes;
    int relations;
    int aliases;
    sec_dim dim[SEC_MAX_DIMS]; /* in the order of their first use */
    sec_attribute attribute[SEC_MAX_ATTRIBUTES];
    sec_relation relation[SEC_MAX_RELATIONS];
    sec_alias alias[SEC_MAX_ALIASES];
    sec_spec tensor[SEC_MAX_TENSORS]; /* the inputs, then the outputs */
    char warnings[SEC_WARNINGS_SIZE]; /* a line for each part that may not mean what its author thinks */
} sec_signature;

/* Returns the position of the dimension of that name, or -1. */
int sec_find_dim(const sec_signature *signature, const char *name);

/* Returns the position of the attribute of that name, or -1. */
int sec_find_attribute(const sec_signature *signature, const char *name);

/* Returns the position of the first tensor of that name, or -1. */
int sec_find_tensor(const sec_signature *signature, const char *name);

/* Returns the nearest size that a dimension's own limits allow, rounding up where it can. */
int64_t sec_nearest_allowed_size(const sec_dim *dim, int64_t size);

bool sec_relation_holds(const sec_relation *relation, sec_sizes sizes);

/* Fails with SEC_UNSUPPORTED, and a message that names the limit, if some sizes are outside the kernel's limits. */
int sec_check_limits(const sec_signature *signature, sec_sizes sizes);

#endif
