#include "ops/syntax/tensors.h"

#include "ops/syntax/arithmetic.h"
#include "ops/syntax/attributes.h"
#include "ops/syntax/suffixes.h"

#include <math.h>

/* shape := "[" [ extent { "," extent } ] "]" */
static int parse_shape(sec_lexer *lexer, sec_signature *signature, sec_spec *spec) {
    if (!sec_lexer_accept(lexer, "[")) return sec_lexer_fail(lexer, "expected '['");
    if (sec_lexer_accept(lexer, "]")) return 0;

    do {
        if (spec->rank == SECANT_MAX_RANK) return sec_lexer_fail(lexer, "more than 8 axes");
        sec_extent *extent = &spec->extent[spec->rank++];
        SEC_TRY(sec_parse_extent(lexer, signature, SEC_ADDS_DIMS, extent));
    } while (sec_lexer_accept(lexer, ","));

    if (!sec_lexer_accept(lexer, "]")) return sec_lexer_fail(lexer, "expected ',' or ']'");
    return 0;
}

/* Checks the name of the tensor at `position` against those before it. An output that repeats an input's name is that
 * input, updated in place, and the two are linked. */
static int link_in_place(const sec_lexer *lexer, sec_signature *signature, int position, sec_tensor_side side) {
    sec_spec *spec = &signature->tensor[position];
    for (int k = 0; k < position; k++) {
        sec_spec *earlier = &signature->tensor[k];
        if (strcmp(earlier->name, spec->name) != 0) continue;

        const bool is_same_side = side == SEC_INPUT_SIDE || k >= signature->inputs;
        if (is_same_side) return sec_lexer_fail(lexer, "two tensors have one name");
        if (!sec_specs_have_same_shape(earlier, spec))
            return sec_lexer_fail(lexer,
                                  "an output with an input's name is updated in place, and needs that input's shape");

        if (spec->dtype && spec->dtype != earlier->dtype)
            sec_lexer_warn(lexer, lexer->cursor - 1, signature->warnings,
                           "%s is updated in place, so it keeps the dtype that it has as an input", spec->name);

        earlier->in_place_with = position - signature->inputs;
        spec->in_place_with = k;
        spec->dtype = earlier->dtype;
        spec->reference_dtype = earlier->reference_dtype;
    }
    return 0;
}

/* tensor := NAME shape suffixes */
static int parse_tensor(sec_lexer *lexer, sec_signature *signature, sec_tensor_side side) {
    const int position = signature->inputs + signature->outputs;
    if (position == SEC_MAX_TENSORS) return sec_lexer_fail(lexer, "more than 128 tensors");

    sec_spec *spec = &signature->tensor[position];
    spec->low = -INFINITY;
    spec->high = INFINITY;
    spec->in_place_with = -1;

    SEC_TRY(sec_lexer_name(lexer, spec->name, "/.", "expected a tensor's name"));
    SEC_TRY(parse_shape(lexer, signature, spec));
    SEC_TRY(sec_parse_suffixes(lexer, signature, side, spec));
    SEC_TRY(link_in_place(lexer, signature, position, side));

    if (side == SEC_INPUT_SIDE) signature->inputs++;
    if (side == SEC_OUTPUT_SIDE) signature->outputs++;
    return 0;
}

/* tensors := tensor { "," tensor } */
static int parse_tensors(sec_lexer *lexer, sec_signature *signature, sec_tensor_side side) {
    do {
        SEC_TRY(parse_tensor(lexer, signature, side));
    } while (sec_lexer_accept(lexer, ","));
    return 0;
}

/* signature := tensors "->" tensors [ ";" attributes ]. Extents may use the attributes, so those have been read. */
static int parse_both_sides(sec_signature *signature, const char *text) {
    sec_lexer lexer = {.kind = "signature", .text = text, .cursor = text};
    SEC_TRY(parse_tensors(&lexer, signature, SEC_INPUT_SIDE));
    if (!sec_lexer_accept(&lexer, "->")) return sec_lexer_fail(&lexer, "expected ',' or '->'");
    SEC_TRY(parse_tensors(&lexer, signature, SEC_OUTPUT_SIDE));

    const char next = sec_lexer_peek(&lexer);
    return next == 0 || next == ';' ? 0 : sec_lexer_fail(&lexer, "expected ',', ';' or the end");
}

static int parse_after_semicolon(sec_signature *signature, const char *text, bool may_add, bool *is_named) {
    const char *semicolon = strchr(text, ';');
    if (!semicolon) return 0;

    sec_lexer lexer = {.kind = "signature", .text = text, .cursor = semicolon + 1};
    return sec_parse_attributes(&lexer, signature, may_add, is_named);
}

static bool is_star(const char *attributes) {
    return attributes && strcmp(attributes, "*") == 0;
}

static int parse_more_attributes(sec_signature *signature, const char *attributes, bool may_add, bool *is_named) {
    if (!attributes || is_star(attributes)) return 0;

    sec_lexer lexer = {.kind = "attributes", .text = attributes, .cursor = attributes};
    return sec_parse_attributes(&lexer, signature, may_add, is_named);
}

int sec_signature_parse(sec_signature *signature, const char *text, const char *more_attributes) {
    bool is_named[SEC_MAX_ATTRIBUTES];
    memset(signature, 0, sizeof *signature);

    SEC_TRY(parse_after_semicolon(signature, text, true, is_named));
    SEC_TRY(parse_more_attributes(signature, more_attributes, true, is_named));
    return parse_both_sides(signature, text);
}

int sec_signature_parse_for_op(sec_signature *signature, const char *text, const char *more_attributes,
                               const char *op_text) {
    bool is_named[SEC_MAX_ATTRIBUTES];
    memset(signature, 0, sizeof *signature);
    SEC_TRY(parse_after_semicolon(signature, op_text, true, is_named));

    memset(is_named, 0, sizeof is_named);
    if (strcmp(text, op_text) != 0) SEC_TRY(parse_after_semicolon(signature, text, false, is_named));
    SEC_TRY(parse_more_attributes(signature, more_attributes, false, is_named));

    for (int a = 0; a < signature->attributes; a++)
        if (!is_named[a] && !is_star(more_attributes)) signature->attribute[a].choices = 1;
    return parse_both_sides(signature, text);
}
