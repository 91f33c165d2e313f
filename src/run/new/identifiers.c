#include "run/new/identifiers.h"

#include "core/text.h"

#include <ctype.h>

/* Keywords and macros that could be the name of a tensor or a size, and what the adapter itself uses. */
static const char RESERVED[] =
    " I INFINITY NAN NULL EOF alignas alignof and asm auto bool break call case catch char class complex const "
    "continue default "
    "delete do double else enum errno explicit export extern false float for friend goto if inline int linux long "
    "mutable "
    "namespace new not operator or private protected public real register restrict return short signed sizeof static "
    "stderr stdin stdout stream struct switch template this throw true try typedef typename typeof union unix unsigned "
    "using virtual void volatile "
    "while xor ";

/* Such as uint8_t, M_PI or secant_dim. */
static bool looks_like_library_name(const char *name) {
    const size_t length = strlen(name);
    const bool is_type = length > 2 && strcmp(name + length - 2, "_t") == 0;
    const bool is_macro = strchr(name, '_') && strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == length;
    return name[length - 1] != '_' && (is_type || is_macro || strncmp(name, "secant_", strlen("secant_")) == 0);
}

static bool is_free(const sec_identifiers *identifiers, const char *candidate) {
    for (int k = 0; k < identifiers->count; k++)
        if (strcmp(identifiers->taken[k], candidate) == 0) return false;

    char spaced[4 * SEC_NAME_SIZE];
    SEC_PRINT(spaced, " %s ", candidate);
    return !strstr(RESERVED, spaced) && !looks_like_library_name(candidate);
}

const char *sec_new_identifier(sec_identifiers *identifiers, const char *prefix, const char *name) {
    char plain[2 * SEC_NAME_SIZE];
    SEC_PRINT(plain, "%s%s", prefix, name);
    for (char *c = plain; *c; c++)
        if (!isalnum((unsigned char)*c)) *c = '_';

    const char *candidate = sec_pool_print(&identifiers->pool, "%s", plain);
    while (candidate && !is_free(identifiers, candidate))
        candidate = sec_pool_print(&identifiers->pool, "%s_", candidate);
    if (!candidate) return "";

    identifiers->taken[identifiers->count++] = candidate;
    return candidate;
}
