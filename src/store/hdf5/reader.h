/* The HDF5 format. */
#ifndef SEC_STORE_HDF5_READER_H
#define SEC_STORE_HDF5_READER_H

#include "store/format.h"

extern const sec_format sec_hdf5_format;

/* Does the format's `open` on the bytes at `path`, which need not be the file's own path: the weights of a .keras
 * archive are read from a temporary copy. */
int sec_hdf5_open(sec_file *file, const char *path);

#endif
