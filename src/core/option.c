#include "core/option.h"

#include "core/dtype.h"
#include "core/text.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

static int out_of_range(const sec_option *option, const char *text) {
    const char *noun = option->kind == SEC_WHOLE ? "a whole number" : "a number";
    if (option->max >= 0x1p63)
        return SEC_FAIL("--%s takes %s from %.10g up, not '%s'", option->name, noun, option->min, text);
    return SEC_FAIL("--%s takes %s from %.16g to %.16g, not '%s'", option->name, noun, option->min, option->max, text);
}

static int set_choice(const sec_option *option, int *field, const char *text) {
    char known[256] = "";
    for (int k = 0; option->choices[k]; k++) {
        if (strcasecmp(text, option->choices[k]) == 0) return *field = k, 0;
        SEC_APPEND(known, "%s%s", !k ? "" : option->choices[k + 1] ? ", " : " or ", option->choices[k]);
    }
    return SEC_FAIL("--%s takes %s, not '%s'", option->name, known, text);
}

static int add_word(sec_words *words, const char *text, sec_pool *pool) {
    if (!(words->count & (words->count - 1))) {
        const char **items = SEC_NEW(pool, const char *, 2 * words->count + 1);
        if (!items) return SEC_FAILED;
        for (int k = 0; k < words->count; k++) items[k] = words->item[k];
        words->item = items;
    }
    return (words->item[words->count++] = sec_pool_print(pool, "%s", text)) ? 0 : SEC_FAILED;
}

int sec_option_set(const sec_option *option, void *settings, const char *text, sec_pool *pool) {
    void *field = (char *)settings + option->offset;
    int64_t *whole = field;
    double *number = field;
    if (option->kind != SEC_SWITCH && !*text) return SEC_FAIL("--%s needs a value", option->name);
    switch (option->kind) {
    case SEC_SWITCH: *(bool *)field = strcmp(text, "false") != 0; return 0;
    case SEC_WHOLE:
        return sec_parse_integer(text, whole) && (double)*whole >= option->min && (double)*whole <= option->max
                   ? 0
                   : out_of_range(option, text);
    case SEC_NUMBER:
        return sec_parse_real(text, number) && *number >= option->min && *number <= option->max
                   ? 0
                   : out_of_range(option, text);
    case SEC_CHOICE: return set_choice(option, field, text);
    case SEC_DTYPE:
        return sec_is_kernel_dtype(*(secant_dtype *)field = sec_dtype_named(text))
                   ? 0
                   : SEC_FAIL("--%s takes f64, f32, f16 or bf16, not '%s'", option->name, text);
    case SEC_WORD: return (*(const char **)field = sec_pool_print(pool, "%s", text)) ? 0 : SEC_FAILED;
    default: return add_word(field, text, pool);
    }
}

void sec_option_append(char *text, size_t size, const sec_option *option, const void *settings) {
    const void *field = (const char *)settings + option->offset;
    switch (option->kind) {
    case SEC_SWITCH: sec_append(text, size, "%s", *(const bool *)field ? "true" : "false"); break;
    case SEC_WHOLE: sec_append(text, size, "%" PRId64, *(const int64_t *)field); break;
    case SEC_NUMBER: sec_append_real(text, size, *(const double *)field); break;
    case SEC_CHOICE: sec_append(text, size, "%s", option->choices[*(const int *)field]); break;
    case SEC_DTYPE: sec_append(text, size, "%s", sec_dtype(*(const secant_dtype *)field)->name); break;
    case SEC_WORD:
        if (*(const char *const *)field) sec_append(text, size, "%s", *(const char *const *)field);
        break;
    default: break;
    }
}
