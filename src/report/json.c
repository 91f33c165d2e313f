/* Writes a report as JSON. Values are encoded one at a time, so that memory does not double with a long report. */
#include "report/json.h"

#include "report/result_text.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* With this many significant digits, every double reads back exactly. */
enum { ROUND_TRIP_DIGITS = 17 };

/* Encodes a text with its invalid bytes spelled \xNN, since JSON has no way to hold a byte that is not UTF-8. */
static json_t *encode_invalid_utf8(const char *text, size_t size) {
    char *escaped = malloc(SEC_HEX_ESCAPE_LENGTH * size + 1);
    if (!escaped) return NULL;

    size_t escaped_size = 0;
    size_t position = 0;
    while (position < size) {
        const size_t length = sec_utf8_decode(text + position, size - position).length;
        if (length > 0) {
            memcpy(escaped + escaped_size, text + position, length);
            escaped_size += length;
            position += length;
        } else {
            snprintf(escaped + escaped_size, SEC_HEX_ESCAPE_LENGTH + 1, "\\x%02x", (unsigned char)text[position]);
            escaped_size += SEC_HEX_ESCAPE_LENGTH;
            position++;
        }
    }

    json_t *string = json_stringn(escaped, escaped_size);
    free(escaped);
    return string;
}

static json_t *encode_text(const char *text, size_t size) {
    json_t *string = json_stringn(text, size);
    return string ? string : encode_invalid_utf8(text, size);
}

/* Encodes NaN and the infinities as strings, since JSON has no numbers for them. */
static json_t *encode_real(double value) {
    if (isfinite(value)) return json_real(value);
    if (isnan(value)) return json_string("nan");
    return json_string(value > 0 ? "inf" : "-inf");
}

static json_t *encode_list(const int64_t *values, int length) {
    json_t *list = json_array();
    if (!list) return NULL;

    for (int i = 0; i < length; i++) json_array_append_new(list, json_integer(values[i]));
    return list;
}

/* Prints a value and releases it. One that could not be encoded is printed as null. */
static void print_and_release(FILE *out, json_t *value) {
    const size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(ROUND_TRIP_DIGITS);
    if (!value || json_dumpf(value, out, flags) != 0) fputs("null", out);
    json_decref(value);
}

static void print_string(FILE *out, const char *text) {
    print_and_release(out, text ? encode_text(text, strlen(text)) : NULL);
}

/* Prints the key of a member that follows another. */
static void print_key(FILE *out, const char *key) {
    fprintf(out, ", \"%s\": ", key);
}

static void print_string_member(FILE *out, const char *key, const char *text) {
    print_key(out, key);
    print_string(out, text);
}

static void print_field_value(FILE *out, const sec_field *field) {
    switch (field->kind) {
    case SEC_INTEGER: print_and_release(out, json_integer(field->integer)); break;
    case SEC_UNSIGNED: fprintf(out, "%" PRIu64, field->natural); break;
    case SEC_REAL: print_and_release(out, encode_real(field->real)); break;
    case SEC_TEXT: print_string(out, field->text); break;
    case SEC_JSON: fputs(field->text ? field->text : "null", out); break;
    case SEC_LIST: print_and_release(out, encode_list(field->list, field->length)); break;
    case SEC_NOTHING: fputs("null", out); break;
    }
}

static void print_fields(FILE *out, const sec_result *result) {
    for (const sec_field *field = result->fields; field; field = field->next) {
        const bool is_for_people_only = field->key[0] == '_';
        if (is_for_people_only) continue;

        print_key(out, field->key);
        print_field_value(out, field);
    }
}

static void print_result(FILE *out, const sec_result *result) {
    /* In JSON only the report as a whole has the verdict "error". */
    const sec_verdict verdict = result->verdict == SEC_ERROR ? SEC_INCONCLUSIVE : result->verdict;

    fputs("{\"name\": ", out);
    print_string(out, result->name);
    print_string_member(out, "verdict", sec_verdict_name(verdict));
    print_fields(out, result);
    fputc('}', out);
}

void sec_json_finish(const sec_printer *printer) {
    const sec_report *report = printer->report;
    const sec_verdict verdict = sec_report_verdict(report);
    FILE *out = printer->out;

    fputs("{\"schema\": 1", out);
    print_string_member(out, "command", report->command);
    print_string_member(out, "verdict", sec_verdict_name(verdict));
    if (verdict == SEC_ERROR) print_string_member(out, "message", sec_report_error_text(report));
    print_fields(out, &report->top);
    if (printer->body) {
        print_key(out, "text");
        print_and_release(out, encode_text(printer->body, printer->body_size));
    }

    print_key(out, "results");
    fputc('[', out);
    for (const sec_result *result = report->first; result; result = result->next) {
        fputs("\n ", out);
        print_result(out, result);
        fputc(result->next ? ',' : '\n', out);
    }
    fputs("]}\n", out);
}
