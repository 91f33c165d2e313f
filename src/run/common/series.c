/* Expands and matches the patterns of checkpoint series. A user's pattern is never given to printf. */
#include "run/common/series.h"

#include "core/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

enum { MAX_WIDTH_DIGITS = 2 };

/* Returns the length of the placeholder, such as "%d" or "%06d", at the start of a text; or 0. */
static size_t placeholder_length(const char *text) {
    if (text[0] != '%') return 0;

    const size_t digits = strspn(text + 1, "0123456789");
    if (digits > MAX_WIDTH_DIGITS || text[1 + digits] != 'd') return 0;
    return digits + strlen("%d");
}

bool sec_is_series(const char *pattern) {
    for (const char *c = pattern; *c; c++)
        if (placeholder_length(c) > 0) return true;
    return false;
}

void sec_series_name(const char *pattern, int64_t step, char *path, size_t size) {
    path[0] = 0;
    while (*pattern) {
        const size_t length = placeholder_length(pattern);
        if (length > 0) {
            const int width = (int)strtol(pattern + 1, NULL, 10);
            sec_append(path, size, "%0*" PRId64, width, step);
            pattern += length;
        } else {
            sec_append(path, size, "%c", *pattern);
            pattern++;
        }
    }
}

/* Returns a pattern without the leading folders that are the same for every step. */
static const char *varying_part(const char *pattern) {
    const char *part = pattern;
    for (const char *c = pattern; *c; c++) {
        if (placeholder_length(c) > 0) break;
        if (*c == '/') part = c + 1;
    }
    return part;
}

const char *sec_resumed_series(const char *pattern, const char *path, int64_t step, sec_pool *pool) {
    if (!pattern || !sec_is_series(pattern)) return path;

    const char *part = varying_part(pattern);
    char name[PATH_MAX];
    sec_series_name(part, step, name, sizeof name);
    if (strlen(name) > strlen(path)) return path;

    const size_t folder_length = strlen(path) - strlen(name);
    const bool ends_with_name = strcmp(path + folder_length, name) == 0;
    const bool is_whole_name = folder_length == 0 || path[folder_length - 1] == '/';
    if (!ends_with_name || !is_whole_name) return path;

    return sec_pool_print(pool, "%.*s%s", (int)folder_length, path, part);
}
