/* The header of a GGUF file: its metadata, which become the attributes of the root, and its tensors. */
#ifndef SEC_STORE_GGUF_HEADER_H
#define SEC_STORE_GGUF_HEADER_H

#include "store/gguf/blocks.h"
#include "store/listing.h"

/* The `origin` of an entry. */
typedef struct {
    const sec_gguf_type *type;
    int64_t rotary_rows; /* if not 0: its rows are read in the original's order, in heads of so many */
} sec_gguf_tensor;

int sec_gguf_list(sec_file *file);

/* Returns the text of an item of the metadata, or "". */
const char *sec_gguf_metadata(const sec_file *file, const char *key);

#endif
