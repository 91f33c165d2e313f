/* Lists the groups, datasets and links of an HDF5 file. */
#ifndef SEC_STORE_HDF5_LIST_H
#define SEC_STORE_HDF5_LIST_H

#include "store/listing.h"

/* Adds an entry for everything under the root of a file that the library has open. The caller has entered the library.
 * An object that cannot be read gets an entry with a problem, and hides no other. */
int sec_h5_list(sec_file *file);

#endif
