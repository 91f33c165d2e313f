/* Replaces a file so that it is at every moment either the old one or the new one, whole. */
#ifndef SEC_STORE_REPLACE_H
#define SEC_STORE_REPLACE_H

#include "store/temporary.h"

#include <stdbool.h>
#include <stddef.h>

/* Writes a temporary file beside the one at `path`, syncs it, and renames it. A symbolic link is written through. */
int sec_replace_file(const char *path, const void *data, size_t size);

/* Fails now if replacing the file with `size` bytes would, as far as can be told. It leaves the file as it is. */
int sec_can_replace(const char *path, size_t size);

/* Fails if another process has reserved the path. Otherwise this one has it, if its folder can be written, until the
 * reservation is removed. */
int sec_reserve_file(const char *path, sec_temporary *reservation);

/* Returns whether two paths, either of which may be NULL, name one file that exists. */
bool sec_same_file(const char *a, const char *b);

#endif
