/* NumPy's .npy format. The one tensor of such a file is named "array". */
#ifndef SEC_STORE_NPY_H
#define SEC_STORE_NPY_H

#include "store/format.h"
#include "store/raw.h"

extern const sec_format sec_npy_format;

/* Adds an entry for the npy array that fills the `size` bytes of a source. `container` goes into the entry, so that
 * an archive can find the array again. */
int sec_npy_add(sec_file *file, sec_byte_source source, int64_t size, const char *name, int64_t container);

/* Describes the elements of a type such as "<f4": an optional byte order, a letter for the kind, and a size. */
int sec_npy_describe_type(sec_file *file, const char *text, sec_entry *entry);

#endif
