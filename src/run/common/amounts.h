/* Amounts as people read them. */
#ifndef SEC_RUN_COMMON_AMOUNTS_H
#define SEC_RUN_COMMON_AMOUNTS_H

#include <stddef.h>
#include <stdint.h>

/* Appends a size such as "72 bytes" or "1.5 MiB". */
void sec_append_byte_size(char *text, size_t size, double bytes);

/* Returns the ending of a regular noun after a count. */
static inline const char *sec_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

#endif
