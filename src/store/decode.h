/* Decodes text as people's editors save it. */
#ifndef SEC_STORE_DECODE_H
#define SEC_STORE_DECODE_H

#include "core/pool.h"

/* Returns the bytes that a UTF-8 byte-order mark takes at the start of a text, or 0 if there is none. */
int sec_utf8_mark_size(const char *text);

/* Gives the bytes of a file, which must have a zero after them, as UTF-8. UTF-16 is known by its byte-order mark, and
 * what is not UTF-8 is taken for Windows' Latin-1. Line ends become "\n", and curly apostrophes become straight ones.
 * `path` is for messages. */
int sec_decode_text(const char *path, char *bytes, int64_t size, sec_pool *pool, char **text);

#endif
