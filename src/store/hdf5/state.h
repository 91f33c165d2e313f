/* What is kept for an open HDF5 file: the library's identifiers, and the name of each object that has been listed. */
#ifndef SEC_STORE_HDF5_STATE_H
#define SEC_STORE_HDF5_STATE_H

#include "store/hdf5/library.h"
#include "store/listing.h"

/* An HDF5 file's `format_state`. */
typedef struct {
    hid_t file;
    bool is_at_own_path; /* the library has the sec_file's own file open, and not an unpacked one */
    hid_t access;        /* the properties with which objects are opened, which decide whether links are followed */
    void *object_names;  /* a tsearch tree, keyed by the objects' addresses */
} sec_h5_state;

/* Records a name for an object, unless it has one already. Gives the name under which the object was first met. */
int sec_h5_name_object(sec_file *file, const H5O_info_t *object, const char *name, const char **first_name);

/* Returns the name of the object at an address in the file, or NULL if none that was listed lies there. */
const char *sec_h5_name_at(const sec_file *file, haddr_t address);

/* Releases the identifiers and the tree of names. */
void sec_h5_state_release(sec_h5_state *state);

#endif
