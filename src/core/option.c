/* Reads and writes the value of each kind of option. */
#include "core/option.h"

#include "core/dtype.h"
#include "core/text.h"

#include <inttypes.h>
#include <strings.h>

/* A `max` of this or more stands for no upper limit. */
static const double UNLIMITED = 0x1p63;

static bool is_in_range(const sec_option *option, double value) {
    return value >= option->min && value <= option->max;
}

static int fail_with_range(const sec_option *option, const char *text) {
    const char *noun = option->kind == SEC_WHOLE ? "a whole number" : "a number";
    if (option->max >= UNLIMITED)
        return SEC_FAIL("--%s takes %s from %.10g up, not '%s'", option->name, noun, option->min, text);
    return SEC_FAIL("--%s takes %s from %.16g to %.16g, not '%s'", option->name, noun, option->min, option->max, text);
}

static int set_whole(const sec_option *option, int64_t *field, const char *text) {
    if (sec_parse_integer(text, field) && is_in_range(option, (double)*field)) return 0;
    return fail_with_range(option, text);
}

static int set_number(const sec_option *option, double *field, const char *text) {
    if (sec_parse_real(text, field) && is_in_range(option, *field)) return 0;
    return fail_with_range(option, text);
}

static int fail_with_choices(const sec_option *option, const char *text) {
    char list[256] = "";
    for (int k = 0; option->choices[k]; k++) {
        const bool is_last = !option->choices[k + 1];
        if (k > 0) SEC_APPEND(list, "%s", is_last ? " or " : ", ");
        SEC_APPEND(list, "%s", option->choices[k]);
    }
    return SEC_FAIL("--%s takes %s, not '%s'", option->name, list, text);
}

static int set_choice(const sec_option *option, int *field, const char *text) {
    for (int k = 0; option->choices[k]; k++) {
        if (strcasecmp(text, option->choices[k]) == 0) {
            *field = k;
            return 0;
        }
    }
    return fail_with_choices(option, text);
}

static int set_dtype(const sec_option *option, secant_dtype *field, const char *text) {
    *field = sec_dtype_named(text);
    if (sec_is_kernel_dtype(*field)) return 0;
    return SEC_FAIL("--%s takes f64, f32, f16 or bf16, not '%s'", option->name, text);
}

static int set_word(const char **field, const char *text, sec_pool *pool) {
    *field = sec_pool_print(pool, "%s", text);
    return *field ? 0 : SEC_FAILED;
}

static int add_word(sec_words *words, const char *text, sec_pool *pool) {
    /* The array doubles whenever the count is 0 or a power of two, so its capacity need not be stored. */
    const bool may_be_full = (words->count & (words->count - 1)) == 0;
    if (may_be_full) {
        const char **items = SEC_NEW(pool, const char *, 2 * words->count + 1);
        if (!items) return SEC_FAILED;

        for (int k = 0; k < words->count; k++) items[k] = words->item[k];
        words->item = items;
    }

    const char **added = &words->item[words->count++];
    return set_word(added, text, pool);
}

int sec_option_set(const sec_option *option, void *settings, const char *text, sec_pool *pool) {
    if (option->kind != SEC_SWITCH && !*text) return SEC_FAIL("--%s needs a value", option->name);

    void *field = (char *)settings + option->offset;
    switch (option->kind) {
    case SEC_SWITCH: *(bool *)field = strcmp(text, "false") != 0; return 0;
    case SEC_WHOLE: return set_whole(option, field, text);
    case SEC_NUMBER: return set_number(option, field, text);
    case SEC_CHOICE: return set_choice(option, field, text);
    case SEC_DTYPE: return set_dtype(option, field, text);
    case SEC_WORD: return set_word((const char **)field, text, pool);
    case SEC_REPEATS:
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
    case SEC_WORD: {
        const char *word = *(const char *const *)field;
        if (word) sec_append(text, size, "%s", word);
        break;
    }
    case SEC_REPEATS: break;
    }
}
