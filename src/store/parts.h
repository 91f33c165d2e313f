/* A file that is made of others, as an index is of its shards, or a folder of its files. */
#ifndef SEC_STORE_PARTS_H
#define SEC_STORE_PARTS_H

#include "store/listing.h"

/* Opens a file that is then closed with `file`. The message of a failure does not name it. */
int sec_file_open_part(sec_file *file, const char *path, sec_opening opening, sec_file **part);

/* Has a file that is open be closed with `file`. Until then, it holds no descriptor unless it is being read. */
void sec_file_keep_part(sec_file *file, sec_file *part);

/* Adds an entry that stands for one of a part. Its name is that of the other, below `group` unless that is "". */
int sec_file_adopt(sec_file *file, sec_file *part, const sec_entry *entry, const char *group);

/* Adopts all the entries of a part, and its root too if `group` is not "". */
int sec_file_adopt_all(sec_file *file, sec_file *part, const char *group);

/* Releases a file, with its entries and its parts. It may be one that is all zero. */
void sec_file_close(sec_file *file);

#endif
