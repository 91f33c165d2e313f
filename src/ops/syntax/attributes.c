#include "ops/syntax/attributes.h"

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

/* attribute := NAME "=" (choices | "*"). */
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

/* attributes := { attribute "," } */
int sec_parse_attributes(sec_lexer *lexer, sec_signature *signature, bool may_add, bool *is_named) {
    while (sec_lexer_peek(lexer)) {
        SEC_TRY(parse_attribute(lexer, signature, may_add, is_named));
        SEC_TRY(sec_lexer_separator(lexer));
    }
    return 0;
}
