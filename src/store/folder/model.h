/* A folder as one checkpoint. The tensors of the model's weights keep their names, and those of each other file or
 * subfolder are named below its stem. */
#ifndef SEC_STORE_FOLDER_MODEL_H
#define SEC_STORE_FOLDER_MODEL_H

#include "store/format.h"

/* Chooses the format of a folder, and lists it. */
int sec_open_folder(sec_file *file);

/* Does that for a numbered shard, together with its siblings. */
int sec_open_numbered_shards(sec_file *file);

#endif
