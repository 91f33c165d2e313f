/* Undoes what llama.cpp's converter did to a model of the transformers package, so that the two can be compared. */
#ifndef SEC_STORE_GGUF_ORIGINAL_H
#define SEC_STORE_GGUF_ORIGINAL_H

#include "store/file.h"

/* If `file` is GGUF and `original` is not, gives each tensor of the first the name that it has in the second, and the
 * order of its rows and axes there. This is for the architectures llama, qwen2, qwen3 and gpt2. `renamed` counts them.
 */
int sec_gguf_match_original(sec_file *file, const sec_file *original, int64_t *renamed);

#endif
