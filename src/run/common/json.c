/* Looks up texts in JSON objects, and copies JSON values into results. */
#include "run/common/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *sec_json_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

bool sec_json_text_is(const json_t *object, const char *key, const char *expected) {
    return strcmp(sec_json_text(object, key), expected) == 0;
}

bool sec_json_has_verdict(const json_t *object, sec_verdict verdict) {
    return sec_json_text_is(object, "verdict", sec_verdict_name(verdict));
}

void sec_put_json_value(sec_result *result, const char *key, const json_t *value) {
    if (!value) return;

    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(SEC_JSON_DIGITS));
    if (text) sec_put_json(result, key, text);
    free(text);
}

json_t *sec_json_string(const char *text) {
    json_t *string = json_string(text);
    char *ascii = string ? NULL : strdup(text);
    if (!ascii) return string;

    for (char *byte = ascii; *byte; byte++)
        if ((unsigned char)*byte > '~') *byte = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

json_t *sec_json_real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}
