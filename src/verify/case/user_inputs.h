/* Tensors that a user supplies: the dimensions that they imply, and whether the signature allows them. */
#ifndef SEC_VERIFY_CASE_USER_INPUTS_H
#define SEC_VERIFY_CASE_USER_INPUTS_H

#include "ops/signature.h"

/* A tensor that is not there has a rank of -1. */
typedef struct {
    int rank;
    const int64_t *shape;
} sec_given;

/* Whether a caller's tensor has a valid dtype and shape. Its copy is packed if the strides were left at zero. */
bool sec_given_tensor(const secant_tensor *given, secant_tensor *tensor, int64_t *count);

/* Fills in those of `dims` that are 0 and that the shapes, one for each of the signature's tensors, determine. */
void sec_given_dims(const sec_signature *signature, const sec_given *given, int64_t *dims);

/* Their messages read on from the tensor's name. The second also finds a dimension that only bounds an index. */
int sec_given_check_shape(const sec_spec *spec, const int64_t *dims, sec_given given);
int sec_given_check_values(const sec_signature *signature, int k, int64_t *dims, const double *x, int64_t count);

#endif
