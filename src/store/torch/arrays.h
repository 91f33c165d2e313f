/* NumPy's arrays and scalars in a pickle, whose bytes lie inside it. */
#ifndef SEC_STORE_TORCH_ARRAYS_H
#define SEC_STORE_TORCH_ARRAYS_H

#include "store/pickle/value.h"
#include "store/torch/storage.h"

/* Returns whether a value is an array whose elements are not Python's objects. */
bool sec_is_pickled_array(sec_py_value value);

/* Adds the entry of such an array. */
int sec_add_pickled_array(sec_file *file, const char *name, sec_py_value array);

bool sec_is_pickled_scalar(sec_py_value value);

/* Appends the number of a scalar. Returns whether it is one that has a dtype. */
bool sec_append_pickled_scalar(const sec_file *file, sec_py_value scalar, char *text, size_t size);

#endif
