#include "ops/syntax/arithmetic.h"

#include "core/text.h"

#include <math.h>

enum { MOST_NESTING = 8 };

typedef struct {
    sec_lexer *lexer;
    sec_signature *signature;
    sec_new_names new_names;
    sec_extent *extent;
    int nesting; /* of the parentheses that are open */
} extent_parser;

static int add_step(extent_parser *parser, sec_extent_operation operation, int position) {
    sec_extent *extent = parser->extent;
    if (extent->steps == SEC_MOST_EXTENT_STEPS)
        return sec_lexer_fail(parser->lexer, "more than 24 operands in an extent");

    extent->step[extent->steps] = (sec_extent_step){.operation = (uint8_t)operation, .position = (uint8_t)position};
    extent->steps++;
    return 0;
}

static int parse_number(extent_parser *parser) {
    sec_extent *extent = parser->extent;
    if (extent->numbers == SEC_MOST_EXTENT_NUMBERS)
        return sec_lexer_fail(parser->lexer, "more than 12 numbers in an extent");

    SEC_TRY(sec_lexer_whole_number(parser->lexer, &extent->number[extent->numbers]));
    extent->numbers++;
    return add_step(parser, SEC_PUSH_NUMBER, extent->numbers - 1);
}

static bool has_only_whole_values(const sec_attribute *attribute) {
    for (int c = 0; c < attribute->choices; c++)
        if (attribute->choice[c] != floor(attribute->choice[c])) return false;
    return true;
}

/* An attribute such as p=0.5 can size nothing, so its name may serve a dimension too. */
static int parse_name(extent_parser *parser) {
    sec_lexer *lexer = parser->lexer;
    sec_signature *signature = parser->signature;
    const char *start = sec_lexer_place(lexer);
    sec_dim dim = {.multiple = 1, .min = 1, .max = INT64_MAX};
    SEC_TRY(sec_lexer_name(lexer, dim.name, "", "expected a dimension"));

    const int known_dim = sec_find_dim(signature, dim.name);
    if (known_dim >= 0) return add_step(parser, SEC_PUSH_DIM, known_dim);

    const int attribute = sec_find_attribute(signature, dim.name);
    if (attribute >= 0 && has_only_whole_values(&signature->attribute[attribute]))
        return add_step(parser, SEC_PUSH_ATTRIBUTE, attribute);

    if (parser->new_names == SEC_KNOWN_NAMES_ONLY) {
        char cause[2 * SEC_NAME_SIZE];
        SEC_PRINT(cause, "the signature has no dimension %s", dim.name);
        return sec_lexer_fail_at(lexer, start, cause);
    }
    if (signature->dims == SEC_MAX_DIMS) return sec_lexer_fail(lexer, "more than 16 dimensions");
    if (attribute >= 0)
        sec_lexer_warn(lexer, start, signature->warnings,
                       "%s is a dimension of its own, since the attribute of that name is no whole number", dim.name);

    signature->dim[signature->dims] = dim;
    signature->dims++;
    return add_step(parser, SEC_PUSH_DIM, signature->dims - 1);
}

static int parse_sum(extent_parser *parser);

/* factor := NUMBER | NAME | "(" sum ")" */
static int parse_factor(extent_parser *parser) {
    sec_lexer *lexer = parser->lexer;
    if (sec_lexer_at_digit(lexer)) return parse_number(parser);
    if (!sec_lexer_accept(lexer, "(")) return parse_name(parser);

    if (parser->nesting == MOST_NESTING) return sec_lexer_fail(lexer, "more than 8 open parentheses");
    parser->nesting++;
    SEC_TRY(parse_sum(parser));
    parser->nesting--;
    return sec_lexer_accept(lexer, ")") ? 0 : sec_lexer_fail(lexer, "expected ')'");
}

/* Warns of the 1/2 in "w/2+1/2", if the latest steps are such a quotient. */
static void warn_of_fraction(const extent_parser *parser, const char *term_start) {
    const sec_extent *extent = parser->extent;
    const sec_extent_step *last_three = &extent->step[extent->steps - 3];
    if (last_three[0].operation != SEC_PUSH_NUMBER || last_three[1].operation != SEC_PUSH_NUMBER) return;
    if (extent->number[last_three[0].position] % extent->number[last_three[1].position] == 0) return;

    sec_lexer_warn(parser->lexer, term_start, parser->signature->warnings,
                   "%.*s is rounded down on its own; to divide a sum, put it in parentheses",
                   (int)(parser->lexer->cursor - term_start), term_start);
}

/* term := factor { ("*" | "/" | "//" | "%") factor } */
static int parse_term(extent_parser *parser) {
    sec_lexer *lexer = parser->lexer;
    const char *start = sec_lexer_place(lexer);
    SEC_TRY(parse_factor(parser));

    for (;;) {
        sec_extent_operation operation;
        if (sec_lexer_accept(lexer, "*"))
            operation = SEC_MULTIPLY;
        else if (sec_lexer_accept(lexer, "//") || sec_lexer_accept(lexer, "/"))
            operation = SEC_DIVIDE;
        else if (sec_lexer_accept(lexer, "%"))
            operation = SEC_REMAINDER;
        else
            return 0;

        SEC_TRY(parse_factor(parser));
        SEC_TRY(add_step(parser, operation, 0));
        if (operation == SEC_DIVIDE) warn_of_fraction(parser, start);
    }
}

/* sum := term { ("+" | "-") term } */
static int parse_sum(extent_parser *parser) {
    sec_lexer *lexer = parser->lexer;
    SEC_TRY(parse_term(parser));

    for (;;) {
        const bool at_arrow = sec_lexer_peek(lexer) == '-' && lexer->cursor[1] == '>';
        const bool adds = sec_lexer_accept(lexer, "+");
        if (at_arrow || (!adds && !sec_lexer_accept(lexer, "-"))) return 0;

        SEC_TRY(parse_term(parser));
        SEC_TRY(add_step(parser, adds ? SEC_ADD : SEC_SUBTRACT, 0));
    }
}

int sec_parse_extent(sec_lexer *lexer, sec_signature *signature, sec_new_names new_names, sec_extent *extent) {
    extent_parser parser = {.lexer = lexer, .signature = signature, .new_names = new_names, .extent = extent};
    *extent = (sec_extent){0};
    return parse_sum(&parser);
}
