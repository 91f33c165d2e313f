/* Temporary files and folders that do not pile up. Their owner holds a lock on them, which ends with its process
 * however that ends, and whoever next makes one in the same place removes those that are no longer locked. */
#ifndef SEC_STORE_TEMPORARY_H
#define SEC_STORE_TEMPORARY_H

#include <limits.h>
#include <stdbool.h>

typedef struct {
    char path[PATH_MAX - 64]; /* empty while there is none; the size leaves room for the names of the files in it */
    int descriptor;           /* open for reading and writing, if it is a file */
} sec_temporary;

/* Makes a hidden, empty file in a folder. Returns false, with errno set, if it cannot. */
bool sec_temporary_file(sec_temporary *temporary, const char *folder, unsigned permissions);

/* Does the same for a folder. */
bool sec_temporary_subfolder(sec_temporary *temporary, const char *folder);

/* Makes or takes over the file in a folder that stands for a key. While another process has it, errno is EWOULDBLOCK.
 */
bool sec_temporary_lock(sec_temporary *temporary, const char *folder, const char *key);

/* Removes it, with all that is in it. Does nothing to one that is zeroed. */
void sec_temporary_remove(sec_temporary *temporary);

/* Removes a file, or a folder with all that is in it, as far as it can. It follows no link. */
void sec_remove_tree(const char *path);

#endif
