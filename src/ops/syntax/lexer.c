/* The tokens of the signature language. */
#include "ops/syntax/lexer.h"

#include "core/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

/* Above any size that memory could hold, and far enough below INT64_MAX that one more digit cannot overflow. */
static const int64_t LARGEST_WHOLE_NUMBER = (int64_t)1 << 40;

/* <ctype.h> would follow the locale of the host program. */
static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool continues_name(char c, const char *also_allowed) {
    return is_letter(c) || is_digit(c) || (c != 0 && strchr(also_allowed, c));
}

static void skip_white_space(sec_lexer *lexer) {
    lexer->cursor += strspn(lexer->cursor, " \t\r\n");
}

char sec_lexer_peek(sec_lexer *lexer) {
    skip_white_space(lexer);
    return *lexer->cursor;
}

bool sec_lexer_at_digit(sec_lexer *lexer) {
    return is_digit(sec_lexer_peek(lexer));
}

bool sec_lexer_at_name(sec_lexer *lexer) {
    return is_letter(sec_lexer_peek(lexer));
}

bool sec_lexer_accept(sec_lexer *lexer, const char *token) {
    const size_t length = strlen(token);
    skip_white_space(lexer);
    if (strncmp(lexer->cursor, token, length) != 0) return false;

    lexer->cursor += length;
    return true;
}

const char *sec_lexer_place(sec_lexer *lexer) {
    skip_white_space(lexer);
    return lexer->cursor;
}

static int column_of(const sec_lexer *lexer, const char *where) {
    return (int)(where - lexer->text) + 1;
}

int sec_lexer_fail_at(const sec_lexer *lexer, const char *where, const char *cause) {
    return SEC_FAIL("bad %s \"%.300s\": %s at column %d", lexer->kind, lexer->text, cause, column_of(lexer, where));
}

int sec_lexer_fail(const sec_lexer *lexer, const char *cause) {
    return sec_lexer_fail_at(lexer, lexer->cursor, cause);
}

void sec_lexer_warn(const sec_lexer *lexer, const char *where, char *warnings, const char *format, ...) {
    char text[SEC_WARNINGS_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    sec_append(warnings, SEC_WARNINGS_SIZE, "%sat column %d of the %s, %s", *warnings ? "\n" : "",
               column_of(lexer, where), lexer->kind, text);
}

int sec_lexer_separator(sec_lexer *lexer) {
    if (sec_lexer_accept(lexer, ",") || sec_lexer_peek(lexer) == 0) return 0;
    return sec_lexer_fail(lexer, "expected ','");
}

int sec_lexer_name(sec_lexer *lexer, char name[SEC_NAME_SIZE], const char *also_allowed, const char *cause) {
    if (!sec_lexer_at_name(lexer)) return sec_lexer_fail(lexer, cause);

    size_t length = 0;
    while (continues_name(lexer->cursor[length], also_allowed)) length++;
    if (length >= SEC_NAME_SIZE) return sec_lexer_fail(lexer, "a name is longer than 47 characters");

    memcpy(name, lexer->cursor, length);
    name[length] = 0;
    lexer->cursor += length;
    return 0;
}

int sec_lexer_whole_number(sec_lexer *lexer, int64_t *value) {
    if (!sec_lexer_at_digit(lexer)) return sec_lexer_fail(lexer, "expected a whole number");

    *value = 0;
    for (; is_digit(*lexer->cursor); lexer->cursor++) {
        *value = *value * 10 + (*lexer->cursor - '0');
        if (*value > LARGEST_WHOLE_NUMBER) return sec_lexer_fail(lexer, "a number is too large");
    }

    if (*value == 0) return sec_lexer_fail(lexer, "expected a number above 0");
    return 0;
}

int sec_lexer_real_number(sec_lexer *lexer, double *value) {
    skip_white_space(lexer);

    const char *end;
    *value = sec_strtod(lexer->cursor, &end);
    if (end == lexer->cursor || !isfinite(*value)) return sec_lexer_fail(lexer, "expected a number");

    lexer->cursor = end;
    return 0;
}
