/* Reading the bytes of files, for every format. */
#ifndef SEC_STORE_IO_H
#define SEC_STORE_IO_H

#include "core/pool.h"

/* Reads exactly `size` bytes, starting at `offset`. */
int sec_read_at(int descriptor, int64_t offset, void *buffer, size_t size);

/* Returns the unsigned little-endian number in `size` bytes, of which there are at most 8. */
uint64_t sec_little_endian(const unsigned char *bytes, int size);

/* Fails with the message that a file of `size` bytes should have `needed`, which is a double because a damaged header
 * can claim more than an integer holds. */
int sec_fail_truncated(int64_t size, double needed);

/* Returns the path of a file that the file at `referrer` names: a relative name starts from the referrer's folder.
 * Returns NULL if memory runs out. */
const char *sec_path_beside(const char *referrer, const char *name, sec_pool *pool);

/* Returns the path of a name in a folder, or NULL if memory runs out. */
const char *sec_path_in(const char *folder, const char *name, sec_pool *pool);

/* Returns a path without its folders. */
const char *sec_file_name(const char *path);

/* Returns whether the name that one file gives of another may lead out of its folder. */
bool sec_leaves_folder(const char *name);

#endif
