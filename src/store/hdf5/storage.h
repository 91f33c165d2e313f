/* Finds out where the elements of an HDF5 dataset lie, and whether they can be read. */
#ifndef SEC_STORE_HDF5_STORAGE_H
#define SEC_STORE_HDF5_STORAGE_H

#include "store/hdf5/library.h"
#include "store/listing.h"

/* Sets an entry's `target`, `is_external` and `is_unwritten`, and its `problem` if there is one: a missing file, a
 * missing filter, or a shape that claims more than is stored. The entry's shape and type must be filled in. `creation`
 * is the dataset's list of creation properties. */
void sec_h5_describe_storage(sec_file *file, hid_t dataset, hid_t creation, sec_entry *entry);

#endif
