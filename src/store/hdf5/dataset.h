/* Makes the entry of an HDF5 dataset. */
#ifndef SEC_STORE_HDF5_DATASET_H
#define SEC_STORE_HDF5_DATASET_H

#include "store/hdf5/library.h"
#include "store/listing.h"

/* Completes an entry that has its name with the shape, the type and the storage of an open dataset, and adds it. */
int sec_h5_add_dataset(sec_file *file, hid_t dataset, sec_entry entry);

/* Makes the failure of the last call into the library the problem of one entry, so that the others can still be
 * read. */
void sec_h5_record_failure(sec_file *file, sec_entry *entry);

#endif
