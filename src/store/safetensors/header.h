/* Parses the header of a safetensors file. Such a file holds the length of a JSON header as a little-endian uint64, the
 * header, and then the elements. */
#ifndef SEC_STORE_SAFETENSORS_HEADER_H
#define SEC_STORE_SAFETENSORS_HEADER_H

#include "store/listing.h"

#include <jansson.h>

enum { SEC_SAFETENSORS_HEADER_OFFSET = 8 };

/* Parses `length` bytes of a file as JSON. The caller releases `json`, which is NULL after a failure. */
int sec_safetensors_load_json(int descriptor, int64_t offset, int64_t length, json_t **json);

/* Adds an entry for each tensor, and keeps the metadata. */
int sec_safetensors_list(sec_file *file);

/* Keeps the members of a JSON object, which may be NULL, as the attributes of the root. */
int sec_safetensors_keep_metadata(sec_file *file, json_t *metadata);

#endif
