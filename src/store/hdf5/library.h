/* Calls into the HDF5 library, and its failures. Every file that uses the library includes it through this header. */
#ifndef SEC_STORE_HDF5_LIBRARY_H
#define SEC_STORE_HDF5_LIBRARY_H

#define H5_USE_110_API
#include <hdf5.h>
#include <stdbool.h>

/* The deepest that groups, or the parts of a type, may be nested. It bounds the recursion on a hostile file. */
enum { SEC_H5_MAX_NESTING = 64 };

/* Starts a stretch of calls into the library, and tells store/watchdog.h that they work on the file at `path`, which
 * may be NULL. The first call also sets the library up. */
void sec_h5_enter(const char *path);

/* Ends a stretch of calls into the library. */
void sec_h5_leave(void);

/* Turns the library's error stack into the message, and returns SEC_FAILED. It must directly follow the call that
 * failed, since most calls into the library clear the stack. */
int sec_h5_fail(void);

/* Returns whether a file has just failed to open because it is marked as open for writing. */
bool sec_h5_met_writer(void);

/* Releases an identifier of any kind. One that is not valid is ignored. */
void sec_h5_release(hid_t id);

#endif
