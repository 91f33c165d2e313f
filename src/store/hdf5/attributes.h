/* Reads the attributes of HDF5 objects, as text. */
#ifndef SEC_STORE_HDF5_ATTRIBUTES_H
#define SEC_STORE_HDF5_ATTRIBUTES_H

#include "store/hdf5/library.h"
#include "store/listing.h"

/* Gives the value of an open attribute as text. The caller has entered the library. */
int sec_h5_attribute_text(const sec_file *file, hid_t attribute, sec_pool *pool, const char **text);

/* Does the HDF5 format's `attributes`. */
int sec_h5_attributes(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_stored_attribute **attributes,
                      int64_t *count);

#endif
