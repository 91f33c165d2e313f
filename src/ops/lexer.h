/* Reads the tokens of a signature, a list of attributes or a list of limits. White space between tokens is skipped. */
#ifndef SEC_OPS_LEXER_H
#define SEC_OPS_LEXER_H

#include "ops/spec.h"

typedef struct {
    const char *kind; /* of the text, for messages: "signature", "attributes" or "limits" */
    const char *text;
    const char *cursor; /* the first character that has not been read */
} sec_lexer;

/* Skips white space, and returns the next character without reading it; 0 at the end. */
char sec_lexer_peek(sec_lexer *lexer);

/* Whether the next token is a whole number. */
bool sec_lexer_at_digit(sec_lexer *lexer);

/* Whether the next token is a name. */
bool sec_lexer_at_name(sec_lexer *lexer);

/* Reads `token` if it comes next, and returns whether it did. */
bool sec_lexer_accept(sec_lexer *lexer, const char *token);

/* Fails, with a message that quotes the text and gives the cause and the cursor's column. */
int sec_lexer_fail(const sec_lexer *lexer, const char *cause);

/* Reads a name: a letter or an underscore, followed by any of those, of the digits and of `also_allowed`. If no name
 * comes next, fails with `cause`. */
int sec_lexer_name(sec_lexer *lexer, char name[SEC_NAME_SIZE], const char *also_allowed, const char *cause);

/* Reads a whole number above 0. */
int sec_lexer_whole_number(sec_lexer *lexer, int64_t *value);

/* Reads a finite real number. */
int sec_lexer_real_number(sec_lexer *lexer, double *value);

#endif
