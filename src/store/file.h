/* Reads files of tensors in any known format, which is told by content. Including this gives all that a reader
 * needs. */
#ifndef SEC_STORE_FILE_H
#define SEC_STORE_FILE_H

#include "store/cursor.h"
#include "store/listing.h"
#include "store/name_order.h"
#include "store/parts.h"
#include "store/watchdog.h"

/* Opens a file, or a folder as one checkpoint, and lists its entries. `options` may be NULL. The sec_file must stay at
 * its address, and must be closed even if this fails. */
int sec_file_open(sec_file *file, const char *path, const sec_read_options *options);

/* Does the same, but takes a numbered shard for all of them. */
int sec_file_open_with_siblings(sec_file *file, const char *path, const sec_read_options *options);

/* Puts the entries in order again after some were renamed. Fails if two have the same name. */
int sec_file_sort(sec_file *file);

/* Returns the entry of that name, or NULL if there is none. The root's name is "". */
const sec_entry *sec_file_find(const sec_file *file, const char *name);

/* Gives the attributes of an entry, in the order of their names. */
int sec_file_attributes(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_stored_attribute **attributes,
                        int64_t *count);

/* Gives the value of one attribute of an entry, or NULL if it has none of that name. */
int sec_file_attribute(sec_file *file, const sec_entry *entry, const char *name, sec_pool *pool, const char **value);

/* Returns SEC_DAMAGED if a tensor fails the checksum that its format keeps, as a zip archive does. For the root, that
 * is the checksum of the listing. */
int sec_file_verify(sec_file *file, const sec_entry *entry);

/* Reads a whole tensor of numbers, row-major and in its stored dtype. */
int sec_file_read(sec_file *file, const sec_entry *entry, void *values);

/* Reads a whole tensor of real numbers into a new row-major array of doubles. */
int sec_file_read_doubles(sec_file *file, const sec_entry *entry, sec_pool *pool, double **values);

#endif
