/* The text of an attribute that may be of any length. A long one is cut, and ends with a hash of the whole, so that two
 * are still equal only if their wholes are. */
#ifndef SEC_STORE_ABRIDGED_H
#define SEC_STORE_ABRIDGED_H

#include "core/pool.h"

enum { SEC_LONGEST_WHOLE_TEXT = 8192 };

typedef struct {
    char head[SEC_LONGEST_WHOLE_TEXT + 1];
    int64_t size;
    uint64_t hash;
} sec_abridged;

void sec_abridged_start(sec_abridged *text);

/* Appends some bytes. A zero among them is written as \0. */
void sec_abridged_add(sec_abridged *text, const char *bytes, int64_t size);

void sec_abridged_add_string(sec_abridged *text, const char *string);

/* Returns the text, or NULL if memory runs out. */
const char *sec_abridged_finish(sec_abridged *text, sec_pool *pool);

#endif
