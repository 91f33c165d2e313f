/* Tensors that a user supplies: the dimensions that they imply, and whether the signature allows them. */
#ifndef SEC_VERIFY_CASE_USER_INPUTS_H
#define SEC_VERIFY_CASE_USER_INPUTS_H

#include "verify/case/constraints.h"

/* All zero stands for a tensor that the user did not supply. */
typedef struct {
    bool is_present;
    int rank;
    const int64_t *shape;
} sec_user_shape;

/* Returns whether a caller's tensor has a valid dtype and shape. If so, it copies the description into `tensor`, with
 * packed strides if the caller left them all zero. */
bool sec_accept_user_tensor(const secant_tensor *given, secant_tensor *tensor);

/* Fills in the dimensions that are still 0 and that the shapes determine. There is a shape for each tensor of the
 * signature. An attribute on which those tensors depend is fixed at its default, unless it is fixed already. */
void sec_infer_dims(const sec_signature *signature, const sec_user_shape *shapes, sec_constraints *constraints);

/* Fails if a shape is not what the signature needs. The message is meant to follow the tensor's name. */
int sec_check_user_shape(const sec_spec *spec, sec_sizes sizes, sec_user_shape given);

/* Fails if an input has a value outside its domain, with a message that is meant to follow the tensor's name. It first
 * infers a dimension that only bounds the input's indices, if that is still 0. */
int sec_check_user_values(const sec_signature *signature, int input, sec_constraints *constraints, const double *values,
                          int64_t count);

#endif
