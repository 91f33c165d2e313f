/* A parsed signature, such as "x[n,d], weight[d] -> y[n,d]; eps=1e-5|0.01": tensors, the dimensions that size them, and
 * attributes. secant-kernel(3) has the grammar. */
#ifndef SEC_OPS_SIGNATURE_H
#define SEC_OPS_SIGNATURE_H

#include "ops/spec.h"

enum {
    SEC_MAX_TENSORS = 128, /* inputs and outputs together */
    SEC_MAX_DIMS = 16,
    SEC_MAX_ATTRIBUTES = 16,
    SEC_MAX_CHOICES = 8 /* of one attribute */
};

/* A named dimension, with the sizes that the kernel's limits allow it. */
typedef struct {
    char name[SEC_NAME_SIZE];
    int64_t multiple;
    int64_t min;
    int64_t max;
} sec_dim;

/* An attribute, with the values at which it is checked. choice[0] is its default. */
typedef struct {
    char name[SEC_NAME_SIZE];
    int choices;
    double choice[SEC_MAX_CHOICES];
} sec_attribute;

typedef struct {
    int inputs;
    int outputs;
    int dims;
    int attributes;
    sec_dim dim[SEC_MAX_DIMS]; /* in the order of their first use */
    sec_attribute attribute[SEC_MAX_ATTRIBUTES];
    sec_spec tensor[SEC_MAX_TENSORS]; /* the inputs, then the outputs */
} sec_signature;

/* Parses the text of a signature. On failure, the message gives the cause and the column. */
int sec_signature_parse(sec_signature *signature, const char *text);

/* Restricts the dimensions by a descriptor's `limits`, such as "d%8, n>=2", which may be NULL. */
int sec_signature_limit(sec_signature *signature, const char *limits);

/* Sets the values of attributes from a descriptor's `attributes`, such as "eps=1e-6, causal=*", which may be NULL.
 * With `may_add`, the text may introduce attributes. Without it, an attribute that the text does not name keeps only
 * its default value. The text "*" changes nothing. */
int sec_signature_set_attributes(sec_signature *signature, const char *attributes, bool may_add);

/* Returns the position of the dimension of that name, or -1. */
int sec_find_dim(const sec_signature *signature, const char *name);

/* Returns the position of the attribute of that name, or -1. */
int sec_find_attribute(const sec_signature *signature, const char *name);

#endif
