/* Splits C source into tokens. */
#include "run/new/tokens.h"

#include <ctype.h>
#include <string.h>

bool sec_source_starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static size_t name_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_') length++;
    return length;
}

/* Returns the length of a comment or a string, from its opening to its closing. */
static size_t enclosed_length(const char *text, const char *opening, const char *closing) {
    const char *end = strstr(text + strlen(opening), closing);
    return end ? (size_t)(end - text) + strlen(closing) : strlen(text);
}

size_t sec_source_token_length(const char *text) {
    if (sec_source_starts(text, "/*")) return enclosed_length(text, "/*", "*/");
    if (sec_source_starts(text, "\"")) return enclosed_length(text, "\"", "\"");
    if (sec_source_starts(text, "->")) return 2 + name_length(text + 2);
    if (sec_source_starts(text, ".")) return 1 + name_length(text + 1);

    const size_t length = name_length(text);
    return length > 0 ? length : 1;
}

bool sec_source_token_is(const char *text, const char *token) {
    return sec_source_starts(text, token) && sec_source_token_length(text) == strlen(token);
}

bool sec_source_uses(const char *code, const char *name) {
    for (const char *token = code; *token; token += sec_source_token_length(token))
        if (sec_source_token_is(token, name)) return true;
    return false;
}
