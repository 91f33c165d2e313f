/* Splits the text of PTX into tokens. */
#ifndef SEC_EMU_PTX_LEXER_H
#define SEC_EMU_PTX_LEXER_H

#include "core/status.h"

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    EMU_END_TOKEN,
    EMU_NAME_TOKEN,      /* %tid.x, ld.global.f32, $L__BB0_1 */
    EMU_DIRECTIVE_TOKEN, /* .reg */
    EMU_NUMBER_TOKEN,
    EMU_STRING_TOKEN, /* with its quotes */
    EMU_MARK_TOKEN    /* any other character, or << */
} emu_token_kind;

typedef struct {
    emu_token_kind kind;
    const char *text;
    size_t length;
} emu_token;

/* A copy of it keeps a place to return to. */
typedef struct {
    emu_token token; /* the next to be taken */
    int line;
} emu_lexer;

/* Starts on a text that ends with a zero byte. */
emu_lexer emu_lexer_start(const char *text);

/* Returns the next token, and moves past it. */
emu_token emu_take(emu_lexer *lexer);

bool emu_token_is(emu_token token, const char *text);

/* Takes the next token if it has this text, and returns whether it did. */
bool emu_accept(emu_lexer *lexer, const char *text);

/* Takes the next token, and fails unless it has this text. */
int emu_expect(emu_lexer *lexer, const char *text);

/* Takes the next token, and fails unless it is a name. */
int emu_expect_name(emu_lexer *lexer, emu_token *name);

/* Takes tokens up to and including one with this text. */
int emu_skip_past(emu_lexer *lexer, const char *text);

/* Takes the tokens that are left on the line of the next one. */
void emu_skip_line(emu_lexer *lexer);

/* Leaves a message that says where the PTX is wrong or too large. */
void emu_note_syntax_error(const emu_lexer *lexer, const char *format, ...) SEC_PRINTF(2);

/* Leaves such a message, and yields SEC_FAILED. */
#define EMU_SYNTAX_ERROR(lexer, ...) (emu_note_syntax_error(lexer, __VA_ARGS__), SEC_FAILED)

/* Fails with a message that `wanted` should stand where the next token does. */
int emu_unexpected(const emu_lexer *lexer, const char *wanted);

#endif
