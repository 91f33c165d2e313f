/* Writing a configuration as JSON, and reading it back. */
#include "train/model/config_json.h"

#include "core/text.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORT_DIGITS = 15, /* print 0.005 as it was typed */
    EXACT_DIGITS = 17  /* lose nothing of any double */
};

/* A path need not be UTF-8, as a JSON string must be. Such a text is stored as a list of its bytes. */
static json_t *text_to_json(const char *text) {
    if (!*text) return json_null();

    json_t *string = json_string(text);
    if (string) return string;

    json_t *bytes = json_array();
    for (const char *byte = text; *byte; byte++) json_array_append_new(bytes, json_integer((unsigned char)*byte));
    return bytes;
}

static json_t *option_to_json(const sec_option *option, const sec_config *config) {
    const void *field = (const char *)config + option->offset;
    if (option->kind == SEC_WHOLE) return json_integer(*(const int64_t *)field);
    if (option->kind == SEC_NUMBER) return json_real(*(const double *)field);
    if (option->kind == SEC_SWITCH) return json_boolean(*(const bool *)field);

    char text[PATH_MAX] = "";
    sec_option_append(text, sizeof text, option, config);
    return text_to_json(text);
}

static sec_config_section section_of(const sec_option *option) {
    return option->tag == SEC_RUN ? SEC_RUN_SECTION : SEC_CONFIG_SECTION;
}

/* These came after the first checkpoints. They are stored only if they are set, so that a run which does not use them
 * still matches a golden checkpoint from then. */
static bool is_left_out(const sec_option *option, const sec_config *config) {
    static const char *const later_options[] = {"text-column", "label-column", "precision", "dni-feedback", "spans"};

    char value[PATH_MAX] = "";
    char usual[PATH_MAX] = "";
    sec_option_append(value, sizeof value, option, config);
    sec_option_append(usual, sizeof usual, option, &sec_config_default);

    for (int k = 0; k < SEC_COUNT(later_options); k++)
        if (strcmp(option->name, later_options[k]) == 0) return strcmp(value, usual) == 0;
    return false;
}

/* Returns whether every option of the section could be added to the object. */
static bool add_section(json_t *object, const sec_config *config, sec_config_section section) {
    for (const sec_option *option = sec_config_options; option->name; option++) {
        if (section_of(option) != section || is_left_out(option, config)) continue;
        if (json_object_set_new(object, option->name, option_to_json(option, config))) return false;
    }
    return true;
}

/* Returns malloc'ed text that reads back as exactly the object, with short numbers if those do; or NULL. */
static char *dump_exactly(const json_t *object) {
    char *text = json_dumps(object, JSON_REAL_PRECISION(SHORT_DIGITS));
    if (!text) return NULL;

    json_t *read_back = json_loads(text, 0, NULL);
    const bool is_exact = json_equal(object, read_back);
    json_decref(read_back);
    if (is_exact) return text;

    free(text);
    return json_dumps(object, JSON_REAL_PRECISION(EXACT_DIGITS));
}

const char *sec_config_json(const sec_config *config, sec_config_section section, sec_pool *pool) {
    json_t *object = json_object();
    const bool is_complete = add_section(object, config, section);
    char *text = is_complete ? dump_exactly(object) : NULL;
    json_decref(object);
    if (!text) {
        sec_set_message("out of memory");
        return NULL;
    }

    const char *copy = sec_pool_print(pool, "%s", text);
    free(text);
    return copy;
}

/* Appends a JSON value as it would be typed after its flag, so that it is parsed and checked as a flag's value is. */
static void append_as_typed(char *text, size_t size, const json_t *value) {
    if (json_is_string(value)) sec_append(text, size, "%s", json_string_value(value));
    if (json_is_boolean(value)) sec_append(text, size, "%s", json_is_true(value) ? "true" : "false");
    if (json_is_integer(value)) sec_append(text, size, "%lld", (long long)json_integer_value(value));
    if (json_is_real(value)) sec_append_real(text, size, json_real_value(value));

    for (size_t i = 0; i < json_array_size(value); i++)
        sec_append(text, size, "%c", (int)json_integer_value(json_array_get(value, i)));
}

static int set_options(sec_config *config, const json_t *object, sec_pool *pool) {
    if (!json_is_object(object)) return SEC_FAIL("it is not a JSON object");

    for (const sec_option *option = sec_config_options; option->name; option++) {
        const json_t *value = json_object_get(object, option->name);
        if (!value || json_is_null(value)) continue;

        char text[PATH_MAX] = "";
        append_as_typed(text, sizeof text, value);
        SEC_TRY(sec_option_set(option, config, text, pool));
    }
    return 0;
}

int sec_config_parse(sec_config *config, const char *json, sec_pool *pool) {
    json_error_t error;
    json_t *object = json_loads(json, 0, &error);
    if (!object) return SEC_FAIL("%s", error.text);

    const int status = set_options(config, object, pool);
    json_decref(object);
    return status;
}
