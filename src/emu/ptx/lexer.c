#include "emu/ptx/lexer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_QUOTED_BYTES = 40 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool starts_name(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

static bool continues_name(char c) {
    return is_digit(c) || (starts_name(c) && c != '%');
}

static const char *past_block_comment(const char *text, int *line) {
    for (text += 2; *text; text++) {
        if (text[0] == '*' && text[1] == '/') return text + 2;
        if (*text == '\n') ++*line;
    }
    return text;
}

static const char *past_spaces_and_comments(const char *text, int *line) {
    for (;;) {
        if (*text == '\n') ++*line;

        if (*text == ' ' || *text == '\t' || *text == '\n' || *text == '\r')
            text++;
        else if (text[0] == '/' && text[1] == '/')
            text += strcspn(text, "\n");
        else if (text[0] == '/' && text[1] == '*')
            text = past_block_comment(text, line);
        else
            return text;
    }
}

/* A name takes in its modifiers, while .reg.b32 is two directives. */
static const char *past_word(const char *text, bool takes_dots) {
    for (text++;; text++) {
        if (text[0] == ':' && text[1] == ':')
            text++;
        else if (!continues_name(*text) && !(takes_dots && *text == '.'))
            return text;
    }
}

static const char *past_number(const char *start) {
    const char *end = past_word(start, true);
    const bool is_decimal = start + strspn(start, "0123456789.") == end - 1;
    const bool has_signed_exponent = is_decimal && strchr("eE", end[-1]) && (*end == '-' || *end == '+');
    return has_signed_exponent ? past_word(end, false) : end;
}

static const char *past_string(const char *text) {
    for (text++; *text && *text != '"' && *text != '\n'; text++)
        if (text[0] == '\\' && text[1]) text++;
    return *text == '"' ? text + 1 : text;
}

static emu_token token_between(emu_token_kind kind, const char *start, const char *end) {
    return (emu_token){.kind = kind, .text = start, .length = (size_t)(end - start)};
}

static emu_token token_at(const char *text) {
    if (*text == '\0') return token_between(EMU_END_TOKEN, text, text);
    if (starts_name(*text)) return token_between(EMU_NAME_TOKEN, text, past_word(text, true));
    if (*text == '.') return token_between(EMU_DIRECTIVE_TOKEN, text, past_word(text, false));
    if (is_digit(*text)) return token_between(EMU_NUMBER_TOKEN, text, past_number(text));
    if (*text == '"') return token_between(EMU_STRING_TOKEN, text, past_string(text));

    const bool is_shift = text[0] == '<' && text[1] == '<';
    return token_between(EMU_MARK_TOKEN, text, text + (is_shift ? 2 : 1));
}

emu_lexer emu_lexer_start(const char *text) {
    emu_lexer lexer = {.token.text = text, .line = 1};
    emu_take(&lexer);
    return lexer;
}

emu_token emu_take(emu_lexer *lexer) {
    const emu_token taken = lexer->token;
    lexer->token = token_at(past_spaces_and_comments(taken.text + taken.length, &lexer->line));
    return taken;
}

bool emu_token_is(emu_token token, const char *text) {
    return token.text[0] == text[0] && strlen(text) == token.length && memcmp(token.text, text, token.length) == 0;
}

bool emu_accept(emu_lexer *lexer, const char *text) {
    if (!emu_token_is(lexer->token, text)) return false;

    emu_take(lexer);
    return true;
}

int emu_expect(emu_lexer *lexer, const char *text) {
    return emu_accept(lexer, text) ? 0 : emu_unexpected(lexer, text);
}

int emu_expect_name(emu_lexer *lexer, emu_token *name) {
    const bool is_name = lexer->token.kind == EMU_NAME_TOKEN;
    const int status = is_name ? 0 : emu_unexpected(lexer, "a name");
    *name = emu_take(lexer);
    return status;
}

int emu_skip_past(emu_lexer *lexer, const char *text) {
    while (lexer->token.kind != EMU_END_TOKEN)
        if (emu_token_is(emu_take(lexer), text)) return 0;
    return emu_unexpected(lexer, text);
}

void emu_skip_line(emu_lexer *lexer) {
    const int line = lexer->line;
    while (lexer->token.kind != EMU_END_TOKEN && lexer->line == line) emu_take(lexer);
}

void emu_note_syntax_error(const emu_lexer *lexer, const char *format, ...) {
    char cause[SEC_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    sec_set_message("line %d of the PTX: %s", lexer->line, cause);
}

int emu_unexpected(const emu_lexer *lexer, const char *wanted) {
    const emu_token found = lexer->token;
    if (found.kind == EMU_END_TOKEN) return EMU_SYNTAX_ERROR(lexer, "it ends where %s should stand", wanted);

    const int length = (int)SEC_MIN(found.length, MOST_QUOTED_BYTES);
    return EMU_SYNTAX_ERROR(lexer, "%.*s stands where %s should", length, found.text, wanted);
}
