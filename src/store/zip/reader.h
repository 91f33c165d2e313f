/* The format of zip archives: an .npz holds npy arrays, a .keras holds one HDF5 file, and the archives of
 * torch.save have a format of their own. */
#ifndef SEC_STORE_ZIP_READER_H
#define SEC_STORE_ZIP_READER_H

#include "store/format.h"

extern const sec_format sec_zip_format;

#endif
