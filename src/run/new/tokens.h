/* Just enough of C's lexical rules to find and replace names in the references, and not in their comments. */
#ifndef SEC_RUN_NEW_TOKENS_H
#define SEC_RUN_NEW_TOKENS_H

#include <stdbool.h>
#include <stddef.h>

/* Whether `text` starts with `prefix`. */
bool sec_source_starts(const char *text, const char *prefix);

/* Returns the length of the token that `text` starts with: a comment, a string, a name, a number, or else one
 * character. A member's name is one token with its "." or "->", so that it differs from a function of that name. */
size_t sec_source_token_length(const char *text);

/* Whether the token that `text` starts with is `token`. */
bool sec_source_token_is(const char *text, const char *token);

/* Whether any token of `code` is `name`. */
bool sec_source_uses(const char *code, const char *name);

#endif
