/* Reads a kernel's arguments, and perhaps its results, from a user's file. The tensors are named as
 * run/common/saved_tensors.h describes. An attribute of the op is an attribute of the file's root, or a scalar. */
#ifndef SEC_RUN_CHECK_INPUTS_FILE_H
#define SEC_RUN_CHECK_INPUTS_FILE_H

#include "run/check/target.h"
#include "verify/case/constraints.h"
#include "verify/case/subject.h"

/* Gives the least precise float dtype among the results in the target's file; or else among its inputs; or else f64. */
int sec_inputs_file_dtype(const sec_target *target, const sec_signature *signature, secant_dtype *dtype);

/* Reads the target's file. The arguments go to the subject's `given`, and the dimensions and attributes that they fix
 * to `constraints`. For a target with results, those go to `results`, and the subject's signature takes on the dtypes
 * of the stored tensors. All arrays are allocated in the pool. */
int sec_inputs_file_read(const sec_target *target, sec_subject *subject, sec_constraints *constraints,
                         sec_arrays *results, sec_pool *pool);

#endif
