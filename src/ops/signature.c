/* Parses signatures, attributes and limits by recursive descent. Each parse_ function has its rule above it. */
#include "ops/signature.h"

#include "core/status.h"
#include "ops/lexer.h"

#include <math.h>

typedef enum { SIDE_INPUT, SIDE_OUTPUT } tensor_side;

int sec_find_dim(const sec_signature *signature, const char *name) {
    for (int d = 0; d < signature->dims; d++)
        if (strcmp(signature->dim[d].name, name) == 0) return d;
    return -1;
}

int sec_find_attribute(const sec_signature *signature, const char *name) {
    for (int a = 0; a < signature->attributes; a++)
        if (strcmp(signature->attribute[a].name, name) == 0) return a;
    return -1;
}

/* factor := NUMBER | DIMENSION. A dimension joins the signature where it is first used. */
static int parse_factor(sec_lexer *lexer, sec_signature *signature, sec_term *term) {
    if (sec_lexer_at_digit(lexer)) {
        int64_t number;
        SEC_TRY(sec_lexer_whole_number(lexer, &number));
        const bool overflows = __builtin_mul_overflow(term->coefficient, number, &term->coefficient);
        return overflows ? sec_lexer_fail(lexer, "a number is too large") : 0;
    }

    sec_dim dim = {.multiple = 1, .min = 1, .max = INT64_MAX};
    SEC_TRY(sec_lexer_name(lexer, dim.name, "", "expected a dimension"));
    if (sec_find_dim(signature, dim.name) < 0) {
        if (signature->dims == SEC_MAX_DIMS) return sec_lexer_fail(lexer, "more than 16 dimensions");
        signature->dim[signature->dims++] = dim;
    }

    if (term->factors == SEC_MAX_FACTORS) return sec_lexer_fail(lexer, "more than 4 dimensions in a product");
    term->dim[term->factors++] = (int8_t)sec_find_dim(signature, dim.name);
    return 0;
}

/* term := factor { "*" factor } [ "/" NUMBER ]. The term is added to the extent with `sign`, which is 1 or -1. */
static int parse_term(sec_lexer *lexer, sec_signature *signature, sec_extent *extent, int sign) {
    if (extent->terms == SEC_MAX_TERMS) return sec_lexer_fail(lexer, "more than 4 terms in a sum");
    sec_term *term = &extent->term[extent->terms++];
    *term = (sec_term){.coefficient = sign, .divisor = 1};

    do {
        SEC_TRY(parse_factor(lexer, signature, term));
    } while (sec_lexer_accept(lexer, "*"));

    if (sec_lexer_accept(lexer, "/")) return sec_lexer_whole_number(lexer, &term->divisor);
    return 0;
}

/* extent := term { ("+" | "-") term } */
static int parse_extent(sec_lexer *lexer, sec_signature *signature, sec_extent *extent) {
    SEC_TRY(parse_term(lexer, signature, extent, 1));
    for (;;) {
        const bool at_arrow = sec_lexer_peek(lexer) == '-' && lexer->cursor[1] == '>';
        if (at_arrow) return 0;

        if (sec_lexer_accept(lexer, "+")) {
            SEC_TRY(parse_term(lexer, signature, extent, 1));
        } else if (sec_lexer_accept(lexer, "-")) {
            SEC_TRY(parse_term(lexer, signature, extent, -1));
        } else {
            return 0;
        }
    }
}

/* shape := "[" [ extent { "," extent } ] "]" */
static int parse_shape(sec_lexer *lexer, sec_signature *signature, sec_spec *spec) {
    if (!sec_lexer_accept(lexer, "[")) return sec_lexer_fail(lexer, "expected '['");
    if (sec_lexer_accept(lexer, "]")) return 0;

    do {
        if (spec->rank == SECANT_MAX_RANK) return sec_lexer_fail(lexer, "more than 8 axes");
        sec_extent *extent = &spec->extent[spec->rank++];
        SEC_TRY(parse_extent(lexer, signature, extent));
    } while (sec_lexer_accept(lexer, ","));

    if (!sec_lexer_accept(lexer, "]")) return sec_lexer_fail(lexer, "expected ',' or ']'");
    return 0;
}

/* Whether an extent comes next, such as "v" or "2*v", rather than a plain number. */
static bool at_extent(sec_lexer *lexer) {
    if (sec_lexer_at_name(lexer)) return true;

    const char *after_number = lexer->cursor + strspn(lexer->cursor, "0123456789 ");
    return *after_number == '*';
}

/* upper_bound := [ "=" ] (extent | REAL), after "<". A number ends the domain. An extent makes the tensor an index, or
 * with "=" a length. */
static int parse_upper_bound(sec_lexer *lexer, sec_signature *signature, sec_spec *spec) {
    const bool is_open = !sec_lexer_accept(lexer, "=");
    if (!at_extent(lexer)) {
        spec->high_open = is_open;
        return sec_lexer_real_number(lexer, &spec->high);
    }

    spec->content = is_open ? SEC_INDEX : SEC_LENGTH;
    spec->dtype = SECANT_I32;
    spec->bound.terms = 0;
    return parse_extent(lexer, signature, &spec->bound);
}

/* lower_bound := [ "=" ] REAL, after ">" */
static int parse_lower_bound(sec_lexer *lexer, sec_spec *spec) {
    spec->low_open = !sec_lexer_accept(lexer, "=");
    return sec_lexer_real_number(lexer, &spec->low);
}

/* sparse_rows := "(" extent ")", after "sparse" */
static int parse_sparse_rows(sec_lexer *lexer, sec_signature *signature, sec_spec *spec) {
    if (!sec_lexer_accept(lexer, "(")) return sec_lexer_fail(lexer, "expected '(' and the most rows of the gradient");
    SEC_TRY(parse_extent(lexer, signature, &spec->rows));
    if (!sec_lexer_accept(lexer, ")")) return sec_lexer_fail(lexer, "expected ')'");
    return 0;
}

/* qualifier := "const" | "saved" | "mask" | "sparse" sparse_rows | DTYPE, after ":" */
static int parse_qualifier(sec_lexer *lexer, sec_signature *signature, sec_spec *spec, tensor_side side) {
    char word[SEC_NAME_SIZE];
    SEC_TRY(sec_lexer_name(lexer, word, "", "expected a qualifier"));

    const secant_dtype dtype = sec_dtype_named(word);
    const bool is_allowed_dtype = dtype == SECANT_I32 || (sec_is_kernel_dtype(dtype) && !spec->dtype);
    const bool may_be_mask = side == SIDE_INPUT && spec->content == SEC_NUMBERS;
    const bool may_be_sparse = side == SIDE_INPUT && spec->rank > 0 && !spec->sparse;

    if (strcmp(word, "const") == 0) {
        spec->constant = true;
    } else if (strcmp(word, "saved") == 0 && side == SIDE_OUTPUT) {
        spec->saved = true;
    } else if (strcmp(word, "mask") == 0 && may_be_mask) {
        spec->content = SEC_MASK;
    } else if (strcmp(word, "sparse") == 0 && may_be_sparse) {
        spec->sparse = true;
        return parse_sparse_rows(lexer, signature, spec);
    } else if (is_allowed_dtype) {
        spec->dtype = dtype;
    } else {
        lexer->cursor -= strlen(word); /* so that the message points at the word */
        return sec_lexer_fail(lexer, side == SIDE_INPUT ? "expected one dtype, const, mask or sparse(ROWS)"
                                                        : "expected one dtype, const or saved");
    }
    return 0;
}

/* suffixes := { ":" qualifier | "<" upper_bound | ">" lower_bound } */
static int parse_suffixes(sec_lexer *lexer, sec_signature *signature, sec_spec *spec, tensor_side side) {
    for (;;) {
        if (sec_lexer_accept(lexer, ":")) {
            SEC_TRY(parse_qualifier(lexer, signature, spec, side));
        } else if (sec_lexer_accept(lexer, "<")) {
            SEC_TRY(parse_upper_bound(lexer, signature, spec));
        } else if (sec_lexer_accept(lexer, ">")) {
            SEC_TRY(parse_lower_bound(lexer, spec));
        } else {
            return spec->low < spec->high ? 0 : sec_lexer_fail(lexer, "the domain is empty");
        }
    }
}

/* Whether two shapes are written alike. Bytes can be compared, since a signature starts as all zeros. */
static bool have_same_extents(const sec_spec *a, const sec_spec *b) {
    return a->rank == b->rank && memcmp((const char *)a->extent, (const char *)b->extent, sizeof a->extent) == 0;
}

/* Checks the name of the tensor at `position` against those before it. An output that repeats an input's name is that
 * input, updated in place, and the two are linked. */
static int link_in_place(const sec_lexer *lexer, sec_signature *signature, int position, tensor_side side) {
    sec_spec *spec = &signature->tensor[position];
    for (int k = 0; k < position; k++) {
        sec_spec *earlier = &signature->tensor[k];
        if (strcmp(earlier->name, spec->name) != 0) continue;

        const bool is_same_side = side == SIDE_INPUT || k >= signature->inputs;
        if (is_same_side) return sec_lexer_fail(lexer, "two tensors have one name");
        if (!have_same_extents(earlier, spec))
            return sec_lexer_fail(lexer,
                                  "an output with an input's name is updated in place, and needs that input's shape");

        earlier->in_place_with = position - signature->inputs;
        spec->in_place_with = k;
        spec->dtype = earlier->dtype;
    }
    return 0;
}

/* tensor := NAME shape suffixes */
static int parse_tensor(sec_lexer *lexer, sec_signature *signature, tensor_side side) {
    const int position = signature->inputs + signature->outputs;
    if (position == SEC_MAX_TENSORS) return sec_lexer_fail(lexer, "more than 128 tensors");

    sec_spec *spec = &signature->tensor[position];
    spec->low = -INFINITY;
    spec->high = INFINITY;
    spec->in_place_with = -1;

    SEC_TRY(sec_lexer_name(lexer, spec->name, "/.", "expected a tensor's name"));
    SEC_TRY(parse_shape(lexer, signature, spec));
    SEC_TRY(parse_suffixes(lexer, signature, spec, side));
    SEC_TRY(link_in_place(lexer, signature, position, side));

    if (side == SIDE_INPUT) signature->inputs++;
    if (side == SIDE_OUTPUT) signature->outputs++;
    return 0;
}

/* tensors := tensor { "," tensor } */
static int parse_tensors(sec_lexer *lexer, sec_signature *signature, tensor_side side) {
    do {
        SEC_TRY(parse_tensor(lexer, signature, side));
    } while (sec_lexer_accept(lexer, ","));
    return 0;
}

/* choices := value { "|" value }, where value := "true" | "false" | REAL */
static int parse_choices(sec_lexer *lexer, sec_attribute *attribute) {
    do {
        if (attribute->choices == SEC_MAX_CHOICES) return sec_lexer_fail(lexer, "more than 8 values");
        double *value = &attribute->choice[attribute->choices++];

        if (sec_lexer_accept(lexer, "true")) {
            *value = 1;
        } else if (sec_lexer_accept(lexer, "false")) {
            *value = 0;
        } else {
            SEC_TRY(sec_lexer_real_number(lexer, value));
        }
    } while (sec_lexer_accept(lexer, "|"));
    return 0;
}

/* attribute := NAME "=" (choices | "*"). A star keeps the choices that the attribute has. Sets the attribute's place in
 * `is_named`. */
static int parse_attribute(sec_lexer *lexer, sec_signature *signature, bool may_add, bool *is_named) {
    sec_attribute attribute = {0};
    SEC_TRY(sec_lexer_name(lexer, attribute.name, "", "expected an attribute's name"));

    const int found = sec_find_attribute(signature, attribute.name);
    const bool is_new = found < 0;
    if (is_new && !may_add)
        return SEC_FAIL("bad %s \"%.300s\": the op has no attribute %s", lexer->kind, lexer->text, attribute.name);
    if (is_new && signature->attributes == SEC_MAX_ATTRIBUTES) return sec_lexer_fail(lexer, "more than 16 attributes");
    if (!sec_lexer_accept(lexer, "=")) return sec_lexer_fail(lexer, "expected '='");

    const int position = is_new ? signature->attributes : found;
    is_named[position] = true;
    if (!is_new && sec_lexer_accept(lexer, "*")) return 0;

    SEC_TRY(parse_choices(lexer, &attribute));
    signature->attribute[position] = attribute;
    if (is_new) signature->attributes++;
    return 0;
}

/* Reads the comma after an item of a list that runs to the end of the text. The last item needs none. */
static int parse_separator(sec_lexer *lexer) {
    if (sec_lexer_accept(lexer, ",") || sec_lexer_peek(lexer) == 0) return 0;
    return sec_lexer_fail(lexer, "expected ','");
}

/* attributes := { attribute "," } */
static int parse_attributes(sec_lexer *lexer, sec_signature *signature, bool may_add, bool *is_named) {
    while (sec_lexer_peek(lexer)) {
        SEC_TRY(parse_attribute(lexer, signature, may_add, is_named));
        SEC_TRY(parse_separator(lexer));
    }
    return 0;
}

/* signature := tensors "->" tensors [ ";" attributes ] */
int sec_signature_parse(sec_signature *signature, const char *text) {
    sec_lexer lexer = {.kind = "signature", .text = text, .cursor = text};
    memset(signature, 0, sizeof *signature);

    SEC_TRY(parse_tensors(&lexer, signature, SIDE_INPUT));
    if (!sec_lexer_accept(&lexer, "->")) return sec_lexer_fail(&lexer, "expected ',' or '->'");
    SEC_TRY(parse_tensors(&lexer, signature, SIDE_OUTPUT));

    if (sec_lexer_peek(&lexer) == 0) return 0;
    if (!sec_lexer_accept(&lexer, ";")) return sec_lexer_fail(&lexer, "expected ',', ';' or the end");

    bool is_named[SEC_MAX_ATTRIBUTES];
    return parse_attributes(&lexer, signature, true, is_named);
}

int sec_signature_set_attributes(sec_signature *signature, const char *attributes, bool may_add) {
    bool is_named[SEC_MAX_ATTRIBUTES] = {false};
    if (attributes) {
        if (strcmp(attributes, "*") == 0) return 0;

        sec_lexer lexer = {.kind = "attributes", .text = attributes, .cursor = attributes};
        SEC_TRY(parse_attributes(&lexer, signature, may_add, is_named));
    }
    if (may_add) return 0;

    for (int a = 0; a < signature->attributes; a++)
        if (!is_named[a]) signature->attribute[a].choices = 1;
    return 0;
}

/* multiple := NUMBER [ "==" "0" ], after "%" */
static int parse_multiple(sec_lexer *lexer, sec_dim *dim) {
    SEC_TRY(sec_lexer_whole_number(lexer, &dim->multiple));
    if (sec_lexer_accept(lexer, "==") && !sec_lexer_accept(lexer, "0")) return sec_lexer_fail(lexer, "expected 0");
    return 0;
}

/* comparison := ("<" | "<=" | ">" | ">=" | "=" | "==") NUMBER */
static int parse_comparison(sec_lexer *lexer, sec_dim *dim) {
    const bool allows_less = sec_lexer_accept(lexer, "<");
    const bool allows_greater = !allows_less && sec_lexer_accept(lexer, ">");
    const bool allows_equal = sec_lexer_accept(lexer, "==") || sec_lexer_accept(lexer, "=");
    if (!allows_less && !allows_greater && !allows_equal)
        return sec_lexer_fail(lexer, "expected '%', '<=', '>=' or '='");

    int64_t number;
    SEC_TRY(sec_lexer_whole_number(lexer, &number));
    if (!allows_greater) dim->max = allows_equal ? number : number - 1;
    if (!allows_less) dim->min = allows_equal ? number : number + 1;
    return 0;
}

/* limit := DIMENSION ("%" multiple | comparison) */
static int parse_limit(sec_lexer *lexer, sec_signature *signature) {
    char name[SEC_NAME_SIZE];
    SEC_TRY(sec_lexer_name(lexer, name, "", "expected a dimension"));
    const int position = sec_find_dim(signature, name);
    if (position < 0) return SEC_FAIL("bad limits \"%.300s\": the signature has no dimension %s", lexer->text, name);

    sec_dim *dim = &signature->dim[position];
    if (sec_lexer_accept(lexer, "%")) {
        SEC_TRY(parse_multiple(lexer, dim));
    } else {
        SEC_TRY(parse_comparison(lexer, dim));
    }

    const int64_t largest_allowed = dim->max / dim->multiple * dim->multiple;
    if (largest_allowed < dim->min) return sec_lexer_fail(lexer, "no size meets the limits");
    return 0;
}

/* limits := { limit "," } */
int sec_signature_limit(sec_signature *signature, const char *limits) {
    if (!limits) return 0;

    sec_lexer lexer = {.kind = "limits", .text = limits, .cursor = limits};
    while (sec_lexer_peek(&lexer)) {
        SEC_TRY(parse_limit(&lexer, signature));
        SEC_TRY(parse_separator(&lexer));
    }
    return 0;
}
