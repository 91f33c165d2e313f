#include "ops/syntax/sharing.h"

#include "core/text.h"
#include "ops/syntax/lexer.h"

#include <stdlib.h>

static const char GRADIENT_PREFIX[] = "grad/";

static bool is_input(const sec_signature *signature, int tensor) {
    return tensor < signature->inputs;
}

/* buffer := [ "grad/" ] TENSOR */
static int parse_buffer(sec_lexer *lexer, const sec_signature *signature, sec_buffer_name *buffer) {
    const char *start = sec_lexer_place(lexer);
    buffer->is_gradient = sec_lexer_accept(lexer, GRADIENT_PREFIX);

    char name[SEC_NAME_SIZE];
    SEC_TRY(sec_lexer_name(lexer, name, "/.", "expected a tensor's name"));
    buffer->tensor = sec_find_tensor(signature, name);
    if (buffer->tensor < 0) return sec_lexer_fail_at(lexer, start, "the signature has no such tensor");

    if (buffer->is_gradient && !sec_spec_has_gradient(&signature->tensor[buffer->tensor]))
        return sec_lexer_fail_at(lexer, start, "that tensor has no gradient");
    return 0;
}

static int parse_mutated_position(sec_lexer *lexer, sec_signature *signature) {
    char *end;
    const long position = strtol(lexer->cursor, &end, 10);
    if (position >= signature->inputs)
        return sec_lexer_fail(lexer, "the inputs, counted from 0, have no such position");

    lexer->cursor = end;
    signature->tensor[position].is_mutated = true;
    return 0;
}

/* Reads the word "grad", if it comes next and stands alone. */
static int parse_every_upstream(sec_lexer *lexer, sec_signature *signature, bool *is_there) {
    sec_lexer ahead = *lexer;
    *is_there = sec_lexer_accept(&ahead, "grad") && (sec_lexer_peek(&ahead) == ',' || sec_lexer_peek(&ahead) == 0);
    if (!*is_there) return 0;
    if (sec_find_tensor(signature, "grad") >= 0)
        return sec_lexer_fail(lexer, "grad is ambiguous; give that tensor's position, or grad/ and an output's name");

    *lexer = ahead;
    for (int o = 0; o < signature->outputs; o++) signature->tensor[signature->inputs + o].is_upstream_mutated = true;
    return 0;
}

/* mutated := POSITION | "grad" | buffer */
static int parse_mutated(sec_lexer *lexer, sec_signature *signature) {
    if (sec_lexer_at_digit(lexer)) return parse_mutated_position(lexer, signature);

    bool is_every_upstream;
    SEC_TRY(parse_every_upstream(lexer, signature, &is_every_upstream));
    if (is_every_upstream) return 0;

    const char *start = sec_lexer_place(lexer);
    sec_buffer_name buffer;
    SEC_TRY(parse_buffer(lexer, signature, &buffer));
    if (buffer.is_gradient && is_input(signature, buffer.tensor))
        return sec_lexer_fail_at(lexer, start, "the gradient of an input is a result, and is always written");

    sec_spec *spec = &signature->tensor[buffer.tensor];
    if (buffer.is_gradient)
        spec->is_upstream_mutated = true;
    else
        spec->is_mutated = true;
    return 0;
}

int sec_signature_set_mutated(sec_signature *signature, const char *mutates) {
    if (!mutates) return 0;

    sec_lexer lexer = {.kind = "mutates", .text = mutates, .cursor = mutates};
    while (sec_lexer_peek(&lexer)) {
        SEC_TRY(parse_mutated(&lexer, signature));
        SEC_TRY(sec_lexer_separator(&lexer));
    }
    return 0;
}

/* A call of forward and then of backward meets its buffers in this order. */
typedef enum { INPUT, OUTPUT, UPSTREAM_GRADIENT, INPUT_GRADIENT } buffer_stage;

static buffer_stage stage_of(const sec_signature *signature, sec_buffer_name buffer) {
    if (is_input(signature, buffer.tensor)) return buffer.is_gradient ? INPUT_GRADIENT : INPUT;
    return buffer.is_gradient ? UPSTREAM_GRADIENT : OUTPUT;
}

/* Returns why two buffers cannot be the same, or NULL. */
static const char *objection_to(const sec_signature *signature, const sec_alias *alias, secant_dtype dtype) {
    const buffer_stage written = stage_of(signature, alias->result);
    const sec_spec *result = &signature->tensor[alias->result.tensor];
    const sec_spec *argument = &signature->tensor[alias->argument.tensor];
    const int result_size = sec_dtype(result->dtype ? result->dtype : dtype)->size;
    const int argument_size = sec_dtype(argument->dtype ? argument->dtype : dtype)->size;

    if (written == stage_of(signature, alias->argument) || written == UPSTREAM_GRADIENT)
        return "a pair must be a result and an argument of one pass";
    if (!sec_specs_have_same_shape(result, argument) || result_size != argument_size)
        return "the two differ in shape, or in the size of an element";
    if (result->in_place_with >= 0 || argument->in_place_with >= 0) return "one of the two is updated in place already";
    if (written == INPUT_GRADIENT && (result->accumulates || result->sparse))
        return "a gradient that accumulates or is sparse needs a buffer of its own";
    return NULL;
}

/* alias := buffer "=" buffer, in either order */
static int parse_alias(sec_lexer *lexer, sec_signature *signature, secant_dtype dtype) {
    if (signature->aliases == SEC_MAX_ALIASES) return sec_lexer_fail(lexer, "more than 16 pairs");

    const char *start = sec_lexer_place(lexer);
    sec_buffer_name left;
    sec_buffer_name right;
    SEC_TRY(parse_buffer(lexer, signature, &left));
    if (!sec_lexer_accept(lexer, "=")) return sec_lexer_fail(lexer, "expected '='");
    SEC_TRY(parse_buffer(lexer, signature, &right));

    const bool is_left_written = stage_of(signature, left) > stage_of(signature, right);
    const sec_alias alias = {.result = is_left_written ? left : right, .argument = is_left_written ? right : left};
    const char *objection = objection_to(signature, &alias, dtype);
    if (objection) return sec_lexer_fail_at(lexer, start, objection);

    signature->alias[signature->aliases] = alias;
    signature->aliases++;
    return 0;
}

int sec_signature_set_aliases(sec_signature *signature, const char *aliases, secant_dtype dtype) {
    if (!aliases) return 0;

    sec_lexer lexer = {.kind = "aliases", .text = aliases, .cursor = aliases};
    while (sec_lexer_peek(&lexer)) {
        SEC_TRY(parse_alias(&lexer, signature, dtype));
        SEC_TRY(sec_lexer_separator(&lexer));
    }
    return 0;
}

void sec_append_alias(char *text, size_t size, const sec_signature *signature, const sec_alias *alias) {
    sec_append(text, size, "%s%s=%s%s", alias->result.is_gradient ? GRADIENT_PREFIX : "",
               signature->tensor[alias->result.tensor].name, alias->argument.is_gradient ? GRADIENT_PREFIX : "",
               signature->tensor[alias->argument.tensor].name);
}
