/* Reads the tokens of a signature, or of another of a descriptor's texts. White space between tokens is skipped. */
#ifndef SEC_OPS_SYNTAX_LEXER_H
#define SEC_OPS_SYNTAX_LEXER_H

#include "core/status.h"
#include "ops/spec.h"

typedef struct {
    const char *kind; /* of the text, for messages: "signature", "limits" and so on */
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

/* Does the same for a cause that lies at an earlier place of the text. */
int sec_lexer_fail_at(const sec_lexer *lexer, const char *where, const char *cause);

/* Skips white space, and returns where the next token starts. */
const char *sec_lexer_place(sec_lexer *lexer);

/* Adds a line to some warnings, of SEC_WARNINGS_SIZE bytes, about the text at `where`. It is for what an earlier
 * release accepted, and so cannot be refused. */
void sec_lexer_warn(const sec_lexer *lexer, const char *where, char *warnings, const char *format, ...) SEC_PRINTF(4);

/* Reads the comma after an item of a list that runs to the end of the text. The last item needs none. */
int sec_lexer_separator(sec_lexer *lexer);

/* Reads a name: a letter or an underscore, followed by any of those, of the digits and of `also_allowed`. If no name
 * comes next, fails with `cause`. */
int sec_lexer_name(sec_lexer *lexer, char name[SEC_NAME_SIZE], const char *also_allowed, const char *cause);

/* Reads a whole number above 0. */
int sec_lexer_whole_number(sec_lexer *lexer, int64_t *value);

/* Reads a finite real number. */
int sec_lexer_real_number(sec_lexer *lexer, double *value);

#endif
