#include "ops/syntax/suffixes.h"

#include "ops/syntax/arithmetic.h"

#include <math.h>

/* A float whose domain ends at a whole number of at least this may have been meant as an integer. */
enum { LEAST_LIKELY_COUNT = 16 };

/* Suffixes come in any order, so they are held against each other only once all have been read. Each place is that of a
 * suffix in the text, or NULL if the tensor has no such suffix. */
typedef struct {
    sec_lexer *lexer;
    sec_signature *signature;
    sec_tensor_side side;
    sec_spec *spec;

    const char *dtype_place;
    const char *low_place;
    const char *high_place;
    const char *bound_place;
    const char *mask_place;
    const char *logits_place;
    const char *scale_place;
    const char *ignores_place;
    const char *sparse_place;
    const char *accumulates_place;
    bool is_high_written_whole; /* with no point and no exponent */
} suffix_parser;

static void warn(const suffix_parser *parser, const char *where, const char *predicate) {
    sec_lexer_warn(parser->lexer, where, parser->signature->warnings, "%s %s", parser->spec->name, predicate);
}

/* Records where a suffix stands. The later of two of a kind counts. */
static void take_place(const suffix_parser *parser, const char **place, const char *start) {
    if (*place) warn(parser, *place, "has a later suffix of this kind, so this one is ignored");
    *place = start;
}

/* Whether an extent comes next, such as "v" or "2*v", rather than a plain number. */
static bool at_extent(sec_lexer *lexer) {
    if (sec_lexer_at_name(lexer) || sec_lexer_peek(lexer) == '(') return true;

    const char *after_number = lexer->cursor + strspn(lexer->cursor, "0123456789 ");
    return *after_number == '*';
}

/* upper_bound := [ "=" ] (extent | REAL), after "<". A number ends the domain. An extent makes the tensor an index, or
 * with "=" a length. */
static int parse_upper_bound(suffix_parser *parser, const char *start) {
    sec_lexer *lexer = parser->lexer;
    sec_spec *spec = parser->spec;
    const bool is_open = !sec_lexer_accept(lexer, "=");
    if (at_extent(lexer)) {
        take_place(parser, &parser->bound_place, start);
        spec->content = is_open ? SEC_INDEX : SEC_LENGTH;
        return sec_parse_extent(lexer, parser->signature, SEC_ADDS_DIMS, &spec->bound);
    }

    const char *number = sec_lexer_place(lexer);
    take_place(parser, &parser->high_place, start);
    spec->high_open = is_open;
    SEC_TRY(sec_lexer_real_number(lexer, &spec->high));
    parser->is_high_written_whole = number + strspn(number, "0123456789") == lexer->cursor;
    return 0;
}

/* lower_bound := [ "=" ] REAL, after ">" */
static int parse_lower_bound(suffix_parser *parser, const char *start) {
    take_place(parser, &parser->low_place, start);
    parser->spec->low_open = !sec_lexer_accept(parser->lexer, "=");
    return sec_lexer_real_number(parser->lexer, &parser->spec->low);
}

static int parse_closing(sec_lexer *lexer) {
    return sec_lexer_accept(lexer, ")") ? 0 : sec_lexer_fail(lexer, "expected ')'");
}

/* sparse_rows := "(" extent ")", after "sparse" */
static int parse_sparse_rows(suffix_parser *parser) {
    sec_lexer *lexer = parser->lexer;
    if (!sec_lexer_accept(lexer, "(")) return sec_lexer_fail(lexer, "expected '(' and the most rows of the gradient");
    SEC_TRY(sec_parse_extent(lexer, parser->signature, SEC_ADDS_DIMS, &parser->spec->rows));
    return parse_closing(lexer);
}

/* ignored_value := "(" (ATTRIBUTE | INTEGER) ")", after "ignores" */
static int parse_ignored_value(suffix_parser *parser) {
    sec_lexer *lexer = parser->lexer;
    sec_spec *spec = parser->spec;
    if (!sec_lexer_accept(lexer, "(")) return sec_lexer_fail(lexer, "expected '(' and the index that is left out");

    const char *start = sec_lexer_place(lexer);
    spec->ignored_attribute = -1;
    if (sec_lexer_at_name(lexer)) {
        char name[SEC_NAME_SIZE];
        SEC_TRY(sec_lexer_name(lexer, name, "", "expected an attribute"));
        spec->ignored_attribute = sec_find_attribute(parser->signature, name);
        if (spec->ignored_attribute < 0) return sec_lexer_fail_at(lexer, start, "there is no such attribute");
    } else {
        SEC_TRY(sec_lexer_real_number(lexer, &spec->ignored_value));
    }
    return parse_closing(lexer);
}

/* scale := "(" REAL ")", after "scale" */
static int parse_scale(suffix_parser *parser) {
    sec_lexer *lexer = parser->lexer;
    if (!sec_lexer_accept(lexer, "(")) return sec_lexer_fail(lexer, "expected '(' and a standard deviation");

    const char *start = sec_lexer_place(lexer);
    SEC_TRY(sec_lexer_real_number(lexer, &parser->spec->scale));
    if (parser->spec->scale <= 0) return sec_lexer_fail_at(lexer, start, "a scale must be above 0");
    return parse_closing(lexer);
}

static int refuse_qualifier(const suffix_parser *parser, const char *start) {
    const char *of_input =
        "expected one dtype, const, mask, logits, accumulates, scale(SIZE), ignores(INDEX) or sparse(ROWS)";
    const char *of_output = "expected one dtype, const or saved";
    return sec_lexer_fail_at(parser->lexer, start, parser->side == SEC_INPUT_SIDE ? of_input : of_output);
}

static int parse_input_qualifier(suffix_parser *parser, const char *word, const char *start) {
    sec_spec *spec = parser->spec;
    if (strcmp(word, "mask") == 0 && spec->content == SEC_NUMBERS) {
        spec->content = SEC_MASK;
        parser->mask_place = start;
    } else if (strcmp(word, "logits") == 0) {
        spec->takes_neginf = true;
        parser->logits_place = start;
    } else if (strcmp(word, "accumulates") == 0) {
        spec->accumulates = true;
        parser->accumulates_place = start;
    } else if (strcmp(word, "scale") == 0 && !parser->scale_place) {
        parser->scale_place = start;
        return parse_scale(parser);
    } else if (strcmp(word, "ignores") == 0 && !spec->has_ignored_value) {
        spec->has_ignored_value = true;
        parser->ignores_place = start;
        return parse_ignored_value(parser);
    } else if (strcmp(word, "sparse") == 0 && spec->rank > 0 && !spec->sparse) {
        spec->sparse = true;
        parser->sparse_place = start;
        return parse_sparse_rows(parser);
    } else {
        return refuse_qualifier(parser, start);
    }
    return 0;
}

/* qualifier := DTYPE | "const" | "saved" | "mask" | "logits" | "accumulates" | "ignores" ignored_value
 *            | "scale" scale | "sparse" sparse_rows, after ":" */
static int parse_qualifier(suffix_parser *parser) {
    sec_spec *spec = parser->spec;
    const char *start = sec_lexer_place(parser->lexer);
    char word[SEC_NAME_SIZE];
    SEC_TRY(sec_lexer_name(parser->lexer, word, "", "expected a qualifier"));

    const secant_dtype dtype = sec_dtype_named(word);
    if (sec_is_tensor_dtype(dtype) && (!spec->dtype || dtype == SECANT_I32)) {
        take_place(parser, &parser->dtype_place, start);
        spec->dtype = dtype;
    } else if (strcmp(word, "const") == 0) {
        spec->constant = true;
    } else if (parser->side == SEC_INPUT_SIDE) {
        return parse_input_qualifier(parser, word, start);
    } else if (strcmp(word, "saved") == 0) {
        spec->saved = true;
    } else {
        return refuse_qualifier(parser, start);
    }
    return 0;
}

/* An index or a length is an int32 unless it says otherwise, and a bool is a mask. */
static int complete_dtype(const suffix_parser *parser) {
    sec_spec *spec = parser->spec;
    if (parser->bound_place && spec->dtype == SECANT_BOOL)
        return sec_lexer_fail_at(parser->lexer, parser->bound_place, "a bool cannot be an index or a length");
    if (parser->bound_place && parser->mask_place) warn(parser, parser->mask_place, "has a bound, so it is no mask");

    if (parser->bound_place && !sec_spec_has_integer_dtype(spec)) {
        if (spec->dtype) warn(parser, parser->dtype_place, "has a bound, so it is an int32 and not of this dtype");
        spec->dtype = SECANT_I32;
    }

    if (spec->dtype == SECANT_BOOL) spec->content = SEC_MASK;
    if (sec_spec_has_integer_dtype(spec)) spec->reference_dtype = spec->dtype;
    return 0;
}

static int check_integer_domain(const suffix_parser *parser) {
    const sec_spec *spec = parser->spec;
    const sec_integer_range of_dtype = sec_range_of_integers(spec->dtype);
    const char *cause = "has a range that its dtype does not hold, so it keeps to the part that does";
    if (parser->low_place && spec->low + spec->low_open < of_dtype.least) warn(parser, parser->low_place, cause);
    if (parser->high_place && spec->high - spec->high_open > of_dtype.most) warn(parser, parser->high_place, cause);
    if (parser->bound_place) return 0;

    const sec_integer_range range = sec_spec_integers(spec, (sec_sizes){0});
    return range.least <= range.most ? 0 : sec_lexer_fail(parser->lexer, "the domain is empty");
}

static bool looks_like_a_count(const suffix_parser *parser) {
    const sec_spec *spec = parser->spec;
    const bool starts_like_one = !parser->low_place || (!spec->low_open && (spec->low == 0 || spec->low == -1));
    return !spec->dtype && parser->is_high_written_whole && spec->high >= LEAST_LIKELY_COUNT && starts_like_one;
}

static int check_domain(const suffix_parser *parser) {
    const sec_spec *spec = parser->spec;
    const char *range_place = parser->low_place ? parser->low_place : parser->high_place;
    if (!range_place) return 0;

    if (spec->content != SEC_MASK && sec_spec_has_integer_dtype(spec)) return check_integer_domain(parser);
    if (spec->low >= spec->high) return sec_lexer_fail(parser->lexer, "the domain is empty");

    const double largest = sec_is_fp8(spec->dtype) ? sec_dtype(spec->dtype)->max : INFINITY;
    if (spec->low >= largest || spec->high <= -largest)
        return sec_lexer_fail_at(parser->lexer, range_place, "the dtype holds no such values");

    if (spec->content == SEC_MASK)
        warn(parser, range_place, "is a mask of 0 and 1, so this range is ignored");
    else if (looks_like_a_count(parser))
        sec_lexer_warn(parser->lexer, parser->high_place, parser->signature->warnings,
                       "%s is a float, since its bound is a number; for integers write :i32>=0 before the bound, and "
                       "for floats write %.1f",
                       spec->name, spec->high);
    return 0;
}

static bool holds_ignored_values(const suffix_parser *parser) {
    const sec_spec *spec = parser->spec;
    const sec_attribute fixed = {.choices = 1, .choice = {spec->ignored_value}};
    const sec_attribute *values =
        spec->ignored_attribute < 0 ? &fixed : &parser->signature->attribute[spec->ignored_attribute];

    for (int c = 0; c < values->choices; c++)
        if (!sec_holds_integer(spec->dtype, values->choice[c])) return false;
    return true;
}

static int check_marks(const suffix_parser *parser) {
    const sec_lexer *lexer = parser->lexer;
    const sec_spec *spec = parser->spec;
    const bool can_be_neginf = sec_spec_is_real(spec) && !sec_is_fp8(spec->dtype) && !parser->low_place;
    if (parser->logits_place && !can_be_neginf)
        return sec_lexer_fail_at(lexer, parser->logits_place,
                                 "logits must be floats of 16 bits or more, with no lower bound");
    if (parser->scale_place && !sec_spec_is_real(spec))
        return sec_lexer_fail_at(lexer, parser->scale_place, "only floats can have a scale");
    if (parser->ignores_place && spec->content != SEC_INDEX)
        return sec_lexer_fail_at(lexer, parser->ignores_place,
                                 "only an index, such as t[n]<v, can have an ignored value");
    if (parser->ignores_place && !holds_ignored_values(parser))
        return sec_lexer_fail_at(lexer, parser->ignores_place, "the dtype does not hold the ignored value");
    if (parser->accumulates_place && (!sec_spec_has_gradient(spec) || spec->sparse))
        return sec_lexer_fail_at(lexer, parser->accumulates_place, "only a dense gradient can accumulate");

    if (parser->sparse_place && !sec_spec_has_gradient(spec))
        warn(parser, parser->sparse_place, "has no gradient, so this is ignored");
    return 0;
}

/* suffixes := { ":" qualifier | "<" upper_bound | ">" lower_bound } */
int sec_parse_suffixes(sec_lexer *lexer, sec_signature *signature, sec_tensor_side side, sec_spec *spec) {
    suffix_parser parser = {.lexer = lexer, .signature = signature, .side = side, .spec = spec};
    for (;;) {
        const char *start = sec_lexer_place(lexer);
        if (sec_lexer_accept(lexer, ":"))
            SEC_TRY(parse_qualifier(&parser));
        else if (sec_lexer_accept(lexer, "<"))
            SEC_TRY(parse_upper_bound(&parser, start));
        else if (sec_lexer_accept(lexer, ">"))
            SEC_TRY(parse_lower_bound(&parser, start));
        else
            break;
    }

    SEC_TRY(complete_dtype(&parser));
    SEC_TRY(check_domain(&parser));
    return check_marks(&parser);
}
