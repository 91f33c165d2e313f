/* Recognises HDF5 files by their signature, without the library. */
#ifndef SEC_STORE_HDF5_SIGNATURE_H
#define SEC_STORE_HDF5_SIGNATURE_H

#include "store/listing.h"

/* Does the HDF5 format's `recognises`. */
bool sec_h5_recognises(const sec_file *file, const unsigned char *head);

/* Returns whether the file at `path` can be read and starts like an HDF5 file, as all that Secant writes do. */
bool sec_starts_like_hdf5(const char *path);

#endif
