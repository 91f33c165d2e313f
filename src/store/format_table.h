/* Tells the format of a file by its content. */
#ifndef SEC_STORE_FORMAT_TABLE_H
#define SEC_STORE_FORMAT_TABLE_H

#include "store/listing.h"

/* Sets the `format` of a file whose `descriptor` and `size` are set. Fails if no format recognises the file, with
 * advice if it is of a kind that people often take for a checkpoint. */
int sec_recognise_format(sec_file *file);

/* Returns whether the file at a path has a format that is read, other than an index of shards. */
bool sec_has_binary_format(const char *path);

#endif
