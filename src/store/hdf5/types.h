/* Translates between HDF5's types and dtypes. */
#ifndef SEC_STORE_HDF5_TYPES_H
#define SEC_STORE_HDF5_TYPES_H

#include "core/dtype.h"
#include "store/hdf5/library.h"

/* How the elements of an HDF5 type are read. */
typedef struct {
    secant_dtype dtype;   /* 0 if they are not numbers; for an array of numbers, the dtype of those */
    bool is_byte_swapped; /* once read, they are not in this machine's byte order */
    hid_t memory_type;    /* the type to read them as, which the caller releases; negative if there is none */
} sec_h5_element;

/* Returns how to read the elements of a stored type. Standard numbers are read as they are stored, whatever their byte
 * order, since the library converts slowly. */
sec_h5_element sec_h5_classify(hid_t type);

/* Returns the name of a type's class, such as "string" or "compound". */
const char *sec_h5_class_name(hid_t type);

/* Returns a new HDF5 type for a dtype in this machine's byte order, which the caller releases; or -1 if it has none. */
hid_t sec_h5_type_of(secant_dtype dtype);

#endif
