/* Reads bytes that a pickle holds as a text in UTF-8, with one code point for each. */
#ifndef SEC_STORE_TORCH_LATIN1_H
#define SEC_STORE_TORCH_LATIN1_H

#include "store/raw.h"

/* The caller sets the first three, and starts the rest at zero. */
typedef struct {
    sec_byte_source encoded;
    int64_t start; /* of the text */
    int64_t end;

    int64_t consumed; /* bytes of the text */
    int64_t decoded;  /* the bytes that those stand for */
} sec_latin1_decoder;

/* Returns the source of the decoded bytes. A read that goes back has to decode from the start again. */
sec_byte_source sec_latin1_source(sec_latin1_decoder *decoder);

#endif
