/* What the HDF5 reader's files and the writer share. */
#ifndef SEC_STORE_H5_H
#define SEC_STORE_H5_H

#define H5_USE_110_API
#include "store/format.h"

#include <hdf5.h>
#include <stdio.h>

typedef struct {
    hid_t file, links;
    void *seen; /* a search tree of the objects that have a name, by address */
} sec_h5;

/* h5_library.c. Calls into the library stand between these two; the second passes a status through. */
void sec_h5_enter(const char *path);
int sec_h5_leave(int status);

/* Turns the library's error stack into the message, and returns SEC_FAILED. */
int sec_h5_fail(void);

/* Releases an identifier of any kind, if it is valid. */
void sec_h5_release(hid_t id);

/* h5_types.c. Sets an entry's dtype, type and byte order. Returns the type to read it as, which the caller releases. */
hid_t sec_h5_classify(hid_t type, sec_entry *entry);

/* The type in which a dtype is stored, which the caller releases. */
hid_t sec_h5_type_of(secant_dtype dtype);

/* h5_text.c. Each of `count` values of a native type as text. */
int sec_h5_texts(const sec_file *file, hid_t type, const void *values, int64_t count, sec_pool *pool,
                 const char **texts);
int sec_h5_notes(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_note **notes, int64_t *count);
int sec_h5_note(const sec_file *file, hid_t attribute, sec_pool *pool, const char **value);

/* h5_list.c. The second gives NULL for an address that has no name. */
int sec_h5_list(sec_file *file);
const char *sec_h5_name_at(const sec_file *file, haddr_t address);

#endif
