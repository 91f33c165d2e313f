/* Parses the header of a safetensors file. Such a file holds the length of a JSON header as a little-endian uint64, the
 * header, and then the elements. */
#ifndef SEC_STORE_SAFETENSORS_HEADER_H
#define SEC_STORE_SAFETENSORS_HEADER_H

#include "store/listing.h"

#include <jansson.h>

enum { SEC_SAFETENSORS_HEADER_OFFSET = 8 };

/* One safetensors file. A model that is not sharded is its own only shard. */
typedef struct {
    int descriptor;
    int64_t size;  /* in bytes */
    int64_t index; /* among the shards of the model */
} sec_shard;

/* What both safetensors formats keep in a file's `format_state`. */
typedef struct {
    sec_stored_attribute *metadata; /* the attributes of the root */
    int64_t metadata_count;
    const char **shard_paths; /* by an entry's `container`; NULL for a model in a single file */
} sec_safetensors_state;

/* Parses `length` bytes of a file as JSON. The caller releases `json`, which is NULL after a failure. */
int sec_safetensors_load_json(int descriptor, int64_t offset, int64_t length, json_t **json);

/* Adds an entry for each tensor of a shard. The metadata of a model in a single file is kept too. */
int sec_safetensors_list(sec_file *file, const sec_shard *shard);

/* Keeps the members of a JSON object, which may be NULL, as the attributes of the root. */
int sec_safetensors_keep_metadata(sec_file *file, json_t *metadata);

/* Does the `attributes` of both safetensors formats, in which only the root has any. */
int sec_safetensors_attributes(sec_file *file, const sec_entry *entry, sec_pool *pool,
                               sec_stored_attribute **attributes, int64_t *count);

#endif
