/* The parser of signatures, limits and attribute lists. */
#include "core/text.h"
#include "ops/signature.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    const char *what, *text, *at;
    sec_signature *signature;
} parser;

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

static char peek(parser *p) {
    p->at += strspn(p->at, " \t\r\n");
    return *p->at;
}

static bool accept(parser *p, const char *token) {
    peek(p);
    if (strncmp(p->at, token, strlen(token)) != 0) return false;
    p->at += strlen(token);
    return true;
}

static int reject(parser *p, const char *cause) {
    return SEC_FAIL("bad %s \"%.300s\": %s at column %d", p->what, p->text, cause, (int)(p->at - p->text) + 1);
}

/* `more` holds the characters that may follow the first, besides letters and digits. */
static int name(parser *p, char *to, const char *more, const char *cause) {
    if (!is_letter(peek(p))) return reject(p, cause);
    size_t length = 0;
    while (is_letter(p->at[length]) || is_digit(p->at[length]) || (p->at[length] && strchr(more, p->at[length])))
        length++;
    if (length >= SEC_NAME_SIZE) return reject(p, "a name is longer than 47 characters");
    memcpy(to, p->at, length);
    to[length] = 0;
    p->at += length;
    return 0;
}

static int whole_number(parser *p, int64_t *value) {
    if (!is_digit(peek(p))) return reject(p, "expected a whole number");
    for (*value = 0; is_digit(*p->at); p->at++) {
        *value = *value * 10 + (*p->at - '0');
        if (*value > (int64_t)1 << 40) return reject(p, "a number is too large");
    }
    return *value ? 0 : reject(p, "expected a number above 0");
}

static int real_number(parser *p, double *value) {
    const char *end;
    peek(p);
    *value = sec_strtod(p->at, &end);
    if (end == p->at || !isfinite(*value)) return reject(p, "expected a number");
    p->at = end;
    return 0;
}

static int factor(parser *p, struct sec_term *term) {
    sec_signature *signature = p->signature;
    if (is_digit(peek(p))) {
        int64_t number;
        SEC_TRY(whole_number(p, &number));
        return __builtin_mul_overflow(term->coefficient, number, &term->coefficient)
                   ? reject(p, "a number is too large")
                   : 0;
    }
    sec_dim dim = {.multiple = 1, .min = 1, .max = INT64_MAX};
    SEC_TRY(name(p, dim.name, "", "expected a dimension"));
    if (sec_find_dim(signature, dim.name) < 0) {
        if (signature->dims == SEC_MAX_DIMS) return reject(p, "more than 16 dimensions");
        signature->dim[signature->dims++] = dim;
    }
    if (term->factors == SEC_MAX_FACTORS) return reject(p, "more than 4 dimensions in a product");
    term->dim[term->factors++] = (int8_t)sec_find_dim(signature, dim.name);
    return 0;
}

static int extent(parser *p, sec_extent *to) {
    for (int sign = 1; sign;) {
        if (to->terms == SEC_MAX_TERMS) return reject(p, "more than 4 terms in a sum");
        struct sec_term *term = &to->term[to->terms++];
        *term = (struct sec_term){.coefficient = sign, .divisor = 1};
        do SEC_TRY(factor(p, term));
        while (accept(p, "*"));
        if (accept(p, "/")) SEC_TRY(whole_number(p, &term->divisor));
        bool minus = peek(p) == '-' && p->at[1] != '>';
        sign = accept(p, "+") ? 1 : minus && accept(p, "-") ? -1 : 0;
    }
    return 0;
}

/* After "<" or "<=": a number limits the domain, and dimensions make the tensor an index or a length. */
static int upper_bound(parser *p, sec_spec *spec) {
    bool open = !accept(p, "=");
    peek(p);
    const char *after = p->at + strspn(p->at, "0123456789 ");
    if (is_letter(*p->at) || *after == '*') {
        spec->content = open ? SEC_INDEX : SEC_LENGTH;
        spec->dtype = SECANT_I32;
        spec->bound.terms = 0;
        return extent(p, &spec->bound);
    }
    spec->high_open = open;
    return real_number(p, &spec->high);
}

static int qualifier(parser *p, sec_spec *spec, bool is_input) {
    char word[SEC_NAME_SIZE];
    SEC_TRY(name(p, word, "", "expected a qualifier"));
    secant_dtype dtype = sec_dtype_named(word);
    if (strcmp(word, "const") == 0) {
        spec->constant = true;
    } else if (strcmp(word, "saved") == 0 && !is_input) {
        spec->saved = true;
    } else if (strcmp(word, "mask") == 0 && is_input && spec->content == SEC_NUMBERS) {
        spec->content = SEC_MASK;
    } else if (strcmp(word, "sparse") == 0 && is_input && spec->rank > 0 && !spec->sparse) {
        spec->sparse = true;
        if (!accept(p, "(")) return reject(p, "expected '(' and the most rows of the gradient");
        SEC_TRY(extent(p, &spec->rows));
        if (!accept(p, ")")) return reject(p, "expected ')'");
    } else if ((sec_is_kernel_dtype(dtype) && !spec->dtype) || dtype == SECANT_I32) {
        spec->dtype = dtype;
    } else {
        p->at -= strlen(word);
        return reject(p, is_input ? "expected one dtype, const, mask or sparse(ROWS)"
                                  : "expected one dtype, const or saved");
    }
    return 0;
}

static int suffixes(parser *p, sec_spec *spec, bool is_input) {
    for (;;) {
        if (accept(p, ":")) {
            SEC_TRY(qualifier(p, spec, is_input));
        } else if (accept(p, "<")) {
            SEC_TRY(upper_bound(p, spec));
        } else if (accept(p, ">")) {
            spec->low_open = !accept(p, "=");
            SEC_TRY(real_number(p, &spec->low));
        } else {
            return spec->low < spec->high ? 0 : reject(p, "the domain is empty");
        }
    }
}

/* An output that repeats an input's name is that input, updated in place. */
static int link_partner(parser *p, int position, bool is_input) {
    sec_signature *signature = p->signature;
    sec_spec *spec = &signature->tensor[position];
    for (int k = 0; k < position; k++) {
        sec_spec *other = &signature->tensor[k];
        if (strcmp(other->name, spec->name) != 0) continue;
        if (is_input || k >= signature->inputs) return reject(p, "two tensors have one name");
        if (other->rank != spec->rank ||
            memcmp((const char *)other->extent, (const char *)spec->extent, sizeof spec->extent) != 0)
            return reject(p, "an output with an input's name is updated in place, and needs that input's shape");
        other->partner = position - signature->inputs;
        spec->partner = k;
        spec->dtype = other->dtype;
    }
    return 0;
}

static int tensor(parser *p, bool is_input) {
    sec_signature *signature = p->signature;
    int position = signature->inputs + signature->outputs;
    if (position == SEC_MAX_TENSORS) return reject(p, "more than 128 tensors");
    sec_spec *spec = &signature->tensor[position];
    spec->low = -INFINITY;
    spec->high = INFINITY;
    spec->partner = -1;
    SEC_TRY(name(p, spec->name, "/.", "expected a tensor's name"));
    if (!accept(p, "[")) return reject(p, "expected '['");
    if (!accept(p, "]")) {
        do {
            if (spec->rank == SECANT_MAX_RANK) return reject(p, "more than 8 axes");
            SEC_TRY(extent(p, &spec->extent[spec->rank++]));
        } while (accept(p, ","));
        if (!accept(p, "]")) return reject(p, "expected ',' or ']'");
    }
    SEC_TRY(suffixes(p, spec, is_input));
    SEC_TRY(link_partner(p, position, is_input));
    *(is_input ? &signature->inputs : &signature->outputs) += 1;
    return 0;
}

/* One "name=1|2" or "name=*". Marks the attribute in `named`. */
static int attribute(parser *p, bool may_add, bool *named) {
    sec_signature *signature = p->signature;
    sec_attribute given = {0};
    SEC_TRY(name(p, given.name, "", "expected an attribute's name"));
    int a = sec_find_attribute(signature, given.name);
    if (a < 0 && !may_add)
        return SEC_FAIL("bad %s \"%.300s\": the op has no attribute %s", p->what, p->text, given.name);
    if (a < 0 && signature->attributes == SEC_MAX_ATTRIBUTES) return reject(p, "more than 16 attributes");
    if (!accept(p, "=")) return reject(p, "expected '='");
    if (a < 0 || !accept(p, "*")) {
        do {
            if (given.choices == SEC_MAX_CHOICES) return reject(p, "more than 8 values");
            double *value = &given.choice[given.choices++];
            *value = accept(p, "true");
            if (*value == 0 && !accept(p, "false")) SEC_TRY(real_number(p, value));
        } while (accept(p, "|"));
        if (a < 0) a = signature->attributes++;
        signature->attribute[a] = given;
    }
    named[a] = true;
    return 0;
}

static int attribute_list(parser *p, bool may_add, bool *named) {
    while (peek(p)) {
        SEC_TRY(attribute(p, may_add, named));
        if (!accept(p, ",") && peek(p)) return reject(p, "expected ','");
    }
    return 0;
}

int sec_signature_parse(sec_signature *signature, const char *text) {
    parser p = {"signature", text, text, signature};
    bool named[SEC_MAX_ATTRIBUTES];
    memset(signature, 0, sizeof *signature);
    do SEC_TRY(tensor(&p, true));
    while (accept(&p, ","));
    if (!accept(&p, "->")) return reject(&p, "expected ',' or '->'");
    do SEC_TRY(tensor(&p, false));
    while (accept(&p, ","));
    if (accept(&p, ";")) return attribute_list(&p, true, named);
    return peek(&p) ? reject(&p, "expected ',', ';' or the end") : 0;
}

int sec_signature_pin(sec_signature *signature, const char *attributes, bool may_add) {
    parser p = {"attributes", attributes, attributes, signature};
    bool named[SEC_MAX_ATTRIBUTES] = {false};
    if (attributes && strcmp(attributes, "*") == 0) return 0;
    if (attributes) SEC_TRY(attribute_list(&p, may_add, named));
    for (int a = 0; a < signature->attributes && !may_add; a++)
        if (!named[a]) signature->attribute[a].choices = 1;
    return 0;
}

static int limit(parser *p) {
    char word[SEC_NAME_SIZE];
    int64_t number;
    SEC_TRY(name(p, word, "", "expected a dimension"));
    int d = sec_find_dim(p->signature, word);
    if (d < 0) return SEC_FAIL("bad limits \"%.300s\": the signature has no dimension %s", p->text, word);
    sec_dim *dim = &p->signature->dim[d];
    if (accept(p, "%")) {
        SEC_TRY(whole_number(p, &dim->multiple));
        if (accept(p, "==") && !accept(p, "0")) return reject(p, "expected 0");
    } else {
        bool below = accept(p, "<"), above = !below && accept(p, ">"), equal = accept(p, "==") || accept(p, "=");
        if (!below && !above && !equal) return reject(p, "expected '%', '<=', '>=' or '='");
        SEC_TRY(whole_number(p, &number));
        if (!above) dim->max = number - !equal;
        if (!below) dim->min = number + !equal;
    }
    return dim->max / dim->multiple * dim->multiple >= dim->min ? 0 : reject(p, "no size meets the limits");
}

int sec_signature_limit(sec_signature *signature, const char *limits) {
    parser p = {"limits", limits, limits, signature};
    while (limits && peek(&p)) {
        SEC_TRY(limit(&p));
        if (!accept(&p, ",") && peek(&p)) return reject(&p, "expected ','");
    }
    return 0;
}
