/* Conveniences for JSON values: those inside a result, and the reports and the history that a nightly run reads. */
#ifndef SEC_RUN_COMMON_JSON_H
#define SEC_RUN_COMMON_JSON_H

#include "core/result.h"

#include <jansson.h>

/* The significant digits with which reports and the history keep a real number. */
enum { SEC_JSON_DIGITS = 7 };

/* Returns the text under a key, or "" if there is none. `object` may be NULL. */
const char *sec_json_text(const json_t *object, const char *key);

/* Whether the text under a key equals `expected`. */
bool sec_json_text_is(const json_t *object, const char *key, const char *expected);

/* Whether a report, a result or a record of the history has this verdict. */
bool sec_json_has_verdict(const json_t *object, sec_verdict verdict);

/* Returns a new string. Bytes that are not UTF-8 become question marks. */
json_t *sec_json_string(const char *text);

/* Returns a new number, or null for one that is not finite. */
json_t *sec_json_real(double value);

/* Sets a field of a result to a JSON value. Does nothing if `value` is NULL. */
void sec_put_json_value(sec_result *result, const char *key, const json_t *value);

#endif
