#include "store/abridged.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum { SHOWN_OF_LONG_TEXT = 200 };

void sec_abridged_start(sec_abridged *text) {
    text->size = 0;
    text->hash = 0;
}

static void add_without_zeros(sec_abridged *text, const char *bytes, int64_t size) {
    const int64_t kept = SEC_MIN(size, SEC_LONGEST_WHOLE_TEXT - text->size);
    if (kept > 0) memcpy(text->head + text->size, bytes, (size_t)kept);

    text->size += size;
    text->hash = XXH3_64bits_withSeed(bytes, (size_t)size, text->hash);
}

void sec_abridged_add(sec_abridged *text, const char *bytes, int64_t size) {
    const char *end = bytes + size;
    for (const char *zero = memchr(bytes, 0, (size_t)size); zero; zero = memchr(bytes, 0, (size_t)(end - bytes))) {
        add_without_zeros(text, bytes, zero - bytes);
        add_without_zeros(text, "\\0", 2);
        bytes = zero + 1;
    }
    add_without_zeros(text, bytes, end - bytes);
}

void sec_abridged_add_string(sec_abridged *text, const char *string) {
    add_without_zeros(text, string, (int64_t)strlen(string));
}

const char *sec_abridged_finish(sec_abridged *text, sec_pool *pool) {
    if (text->size <= SEC_LONGEST_WHOLE_TEXT) return sec_pool_print(pool, "%.*s", (int)text->size, text->head);

    return sec_pool_print(pool, "%.*s... (%" PRId64 " bytes, with the hash %016" PRIx64 ")", SHOWN_OF_LONG_TEXT,
                          text->head, text->size, text->hash);
}
