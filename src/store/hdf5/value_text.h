/* Writes HDF5 values of any type as text. Attributes, and elements that are not numbers, are shown and compared so. */
#ifndef SEC_STORE_HDF5_VALUE_TEXT_H
#define SEC_STORE_HDF5_VALUE_TEXT_H

#include "store/hdf5/library.h"
#include "store/listing.h"

/* Gives `count` values of a native type as one text, "[a, b]". A single value has no brackets, since writers differ in
 * whether they store a scalar or an array of one. `file` supplies the names of the objects that references point to. */
int sec_h5_value_text(const sec_file *file, hid_t type, const void *values, size_t count, sec_pool *pool,
                      const char **text);

#endif
