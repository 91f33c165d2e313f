/* Text as people's editors save it. */
#ifndef SEC_STORE_DECODE_H
#define SEC_STORE_DECODE_H

#include "core/pool.h"

/* Gives a file's bytes, which have a zero after them, as UTF-8. UTF-16 is known by its mark, and what is not UTF-8 is
 * taken for Windows' Latin-1. Line ends become "\n", and curly apostrophes straight. `path` is for messages. */
int sec_decode_text(const char *path, char *bytes, int64_t size, sec_pool *pool, char **text);

#endif
