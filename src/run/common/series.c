#include "run/common/series.h"

#include "core/text.h"

#include <inttypes.h>
#include <limits.h>

/* The length of a "%d" or "%06d" at the start of a text, or 0. */
static size_t step_mark(const char *text) {
    const size_t digits = *text == '%' ? strspn(text + 1, "0123456789") : 3;
    return digits < 3 && text[1 + digits] == 'd' ? digits + 2 : 0;
}

bool sec_is_series(const char *pattern) {
    while (*pattern && !step_mark(pattern)) pattern++;
    return *pattern;
}

void sec_series_name(const char *pattern, int64_t step, char *path, size_t size) {
    *path = 0;
    for (size_t mark; *pattern; pattern += mark ? mark : 1) {
        if ((mark = step_mark(pattern)))
            sec_append(path, size, "%0*" PRId64, (int)sec_strtod(pattern + 1, &(const char *){0}), step);
        else
            sec_append(path, size, "%c", *pattern);
    }
}

const char *sec_series_of(const char *pattern, const char *path, int64_t step, sec_pool *pool) {
    const char *part = pattern;
    char name[PATH_MAX];
    for (const char *c = pattern; c && *c && !step_mark(c); c++)
        if (*c == '/') part = c + 1;
    if (!pattern || !sec_is_series(pattern)) return path;
    sec_series_name(part, step, name, sizeof name);
    const size_t lead = strlen(path) - SEC_MIN(strlen(path), strlen(name));
    if (strcmp(path + lead, name) != 0 || (lead && path[lead - 1] != '/')) return path;
    return sec_pool_print(pool, "%.*s%s", (int)lead, path, part);
}
