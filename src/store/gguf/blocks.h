/* The types of GGUF's tensors. A quantised one stores blocks of elements that share their scales. */
#ifndef SEC_STORE_GGUF_BLOCKS_H
#define SEC_STORE_GGUF_BLOCKS_H

#include "core/dtype.h"

enum { SEC_GGUF_LARGEST_BLOCK = 256 };

typedef struct {
    const char *name;   /* of a quantised type */
    secant_dtype dtype; /* as which it is read; 0 if it is not read */
    int block_elements;
    int block_bytes;
    void (*decode)(const unsigned char *block, float *values); /* NULL for a type that is not quantised */
} sec_gguf_type;

/* Returns the type with a number, or NULL if that is not known. */
const sec_gguf_type *sec_gguf_type_numbered(uint64_t number);

#endif
