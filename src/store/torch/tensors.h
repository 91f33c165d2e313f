/* PyTorch's tensors in a pickle, which are calls of the functions that would rebuild them from their storages. */
#ifndef SEC_STORE_TORCH_TENSORS_H
#define SEC_STORE_TORCH_TENSORS_H

#include "store/pickle/value.h"
#include "store/torch/storage.h"

/* Returns the dtype for the name of one of PyTorch's dtypes or classes of storage; or 0. */
secant_dtype sec_torch_dtype(const char *name);

/* The items of the persistent value that stands for a storage. Only the legacy format has the last. */
enum { SEC_STORAGE_TAG, SEC_STORAGE_CLASS, SEC_STORAGE_KEY, SEC_STORAGE_DEVICE, SEC_STORAGE_COUNT, SEC_STORAGE_VIEW };

bool sec_is_torch_storage(sec_py_value value);

/* Returns whether a value is a dense tensor, a parameter or a storage. */
bool sec_is_torch_tensor(sec_py_value value);

/* Returns the scheme, the scale and the zero point of a quantised tensor; or None. */
sec_py_value sec_torch_quantiser(sec_py_value tensor);

/* Adds the entry of a value for which sec_is_torch_tensor holds. */
int sec_add_torch_tensor(sec_file *file, const char *name, sec_py_value tensor);

/* Returns the dict of the attributes that a tensor was given, or None. */
sec_py_value sec_torch_tensor_state(sec_py_value tensor);

#endif
