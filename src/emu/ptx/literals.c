#include "emu/ptx/literals.h"

#include "core/text.h"
#include "emu/ptx/program.h"

#include <inttypes.h>
#include <stdlib.h>

/* From the one that binds least. Addition and subtraction bind alike. */
static const struct {
    const char *text;
    int precedence;
} operators[] = {{"|", 1}, {"^", 2}, {"&", 3}, {"<<", 4}, {"+", 5}, {"-", 5}, {"*", 6}};

/* Returns whether a number starts with 0 and one of some letters, as 0f3F800000 does. */
static bool has_prefix(emu_token token, const char *letters) {
    return token.length > 2 && token.text[0] == '0' && strchr(letters, token.text[1]);
}

static bool is_float(emu_token token) {
    if (token.kind != EMU_NUMBER_TOKEN || has_prefix(token, "xX")) return false;
    return has_prefix(token, "fFdD") || memchr(token.text, '.', token.length) || memchr(token.text, 'e', token.length);
}

static int parse_integer(emu_lexer *lexer, uint64_t *value) {
    const emu_token token = lexer->token;
    *value = 0;
    if (token.kind != EMU_NUMBER_TOKEN) return emu_unexpected(lexer, "a number");

    char *end;
    *value = has_prefix(token, "bB") ? strtoull(token.text + 2, &end, 2) : strtoull(token.text, &end, 0);
    if (*end == 'U') end++;
    if (end != token.text + token.length) return emu_unexpected(lexer, "an integer");

    emu_take(lexer);
    return 0;
}

static int parse_expression(emu_lexer *lexer, int least_precedence, int depth, uint64_t *value);

static int parse_factor(emu_lexer *lexer, int depth, uint64_t *value) {
    *value = 0;
    if (depth > EMU_MOST_NESTING) return EMU_SYNTAX_ERROR(lexer, "an expression is over %d deep", EMU_MOST_NESTING);

    if (emu_accept(lexer, "(")) {
        SEC_TRY(parse_expression(lexer, 0, depth + 1, value));
        return emu_expect(lexer, ")");
    }

    const bool is_negated = emu_token_is(lexer->token, "-");
    const bool is_inverted = emu_token_is(lexer->token, "~");
    if (!is_negated && !is_inverted) return parse_integer(lexer, value);

    emu_take(lexer);
    SEC_TRY(parse_factor(lexer, depth + 1, value));
    *value = is_negated ? 0 - *value : ~*value;
    return 0;
}

static int precedence_of(emu_token token) {
    for (int k = 0; k < SEC_COUNT(operators); k++)
        if (emu_token_is(token, operators[k].text)) return operators[k].precedence;
    return 0;
}

static uint64_t apply(char sign, uint64_t left, uint64_t right) {
    switch (sign) {
    case '|': return left | right;
    case '^': return left ^ right;
    case '&': return left & right;
    case '<': return right < 64 ? left << right : 0;
    case '+': return left + right;
    case '-': return left - right;
    default: return left * right;
    }
}

/* Applies to `value` the operators that follow it, while they bind more than `least_precedence`. */
static int parse_operations(emu_lexer *lexer, int least_precedence, int depth, uint64_t *value) {
    while (precedence_of(lexer->token) > least_precedence) {
        const emu_token sign = emu_take(lexer);
        uint64_t right;
        SEC_TRY(parse_expression(lexer, precedence_of(sign), depth + 1, &right));
        *value = apply(sign.text[0], *value, right);
    }
    return 0;
}

static int parse_expression(emu_lexer *lexer, int least_precedence, int depth, uint64_t *value) {
    SEC_TRY(parse_factor(lexer, depth, value));
    return parse_operations(lexer, least_precedence, depth, value);
}

static uint64_t float_bits(emu_token token, bool is_negated, emu_type type) {
    const emu_type own_type = has_prefix(token, "fF") ? EMU_F32 : EMU_F64;
    const char *end;
    uint64_t bits = emu_f64_bits(sec_strtod(token.text, &end));
    if (has_prefix(token, "fFdD")) bits = strtoull(token.text + 2, NULL, 16);
    if (is_negated) bits ^= UINT64_C(1) << (emu_bits(own_type) - 1);

    const bool is_converted = type != own_type && (type == EMU_F32 || type == EMU_F64);
    return is_converted ? emu_real_bits(emu_real(bits, own_type), type, EMU_TO_NEAREST) : bits;
}

int emu_parse_constant(emu_lexer *lexer, emu_type type, uint64_t *bits) {
    emu_lexer ahead = *lexer;
    const bool is_negated = emu_accept(&ahead, "-");
    if (!is_float(ahead.token)) return parse_expression(lexer, 0, 0, bits);

    *bits = float_bits(emu_take(&ahead), is_negated, type);
    *lexer = ahead;
    return 0;
}

int emu_parse_count(emu_lexer *lexer, const char *what, int64_t most, int64_t *count) {
    uint64_t value;
    *count = 0;
    SEC_TRY(parse_integer(lexer, &value));
    if (value > (uint64_t)most) return EMU_SYNTAX_ERROR(lexer, "%s is over %" PRId64, what, most);

    *count = (int64_t)value;
    return 0;
}

int emu_parse_offset(emu_lexer *lexer, int64_t *offset) {
    uint64_t sum = 0;
    const bool has_offset = emu_token_is(lexer->token, "+") || emu_token_is(lexer->token, "-");
    const int status = has_offset ? parse_operations(lexer, 0, 0, &sum) : 0;
    *offset = (int64_t)sum;
    return status;
}
