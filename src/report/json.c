/* One JSON object. Results are encoded one at a time, so that memory does not double with a long report. */
#include "report/writers.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* JSON has no way to hold a byte that is not UTF-8, so it is spelled \xNN. */
static json_t *string_of(const char *text, size_t size) {
    json_t *string = json_stringn(text, size);
    char *valid = string ? NULL : malloc(4 * size + 1), *end = valid;
    for (size_t at = 0; valid && at < size;) {
        const int length = sec_utf8(text + at, size - at, &(uint32_t){0});
        end = length ? mempcpy(end, text + at, (size_t)length)
                     : end + snprintf(end, 5, "\\x%02x", (unsigned char)text[at]);
        at += (size_t)SEC_MAX(length, 1);
    }
    if (valid) string = json_stringn(valid, (size_t)(end - valid));
    free(valid);
    return string;
}

static void print_value(FILE *out, json_t *value) {
    if (!value || json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(17))) fputs("null", out);
    json_decref(value);
}

static void print_text(FILE *out, const char *key, const char *text) {
    fprintf(out, ", \"%s\": ", key);
    print_value(out, string_of(text, strlen(text)));
}

static json_t *real_of(double x) {
    return isfinite(x) ? json_real(x) : json_string(isnan(x) ? "nan" : x > 0 ? "inf" : "-inf");
}

static void print_fields(FILE *out, const sec_result *result) {
    for (const sec_field *field = result->fields; field; field = field->next) {
        if (*field->key == '_') continue;
        fprintf(out, ", \"%s\": ", field->key);
        json_t *list = field->kind == SEC_LIST ? json_array() : NULL;
        for (int k = 0; list && k < field->length; k++) json_array_append_new(list, json_integer(field->list[k]));
        switch (field->kind) {
        case SEC_INTEGER: print_value(out, json_integer(field->integer)); break;
        case SEC_UNSIGNED: fprintf(out, "%" PRIu64, field->natural); break;
        case SEC_REAL: print_value(out, real_of(field->real)); break;
        case SEC_TEXT: print_value(out, field->text ? string_of(field->text, strlen(field->text)) : NULL); break;
        case SEC_JSON: fputs(field->text ? field->text : "null", out); break;
        default: print_value(out, list);
        }
    }
}

void sec_json_finish(sec_printer *printer) {
    const sec_report *report = printer->report;
    const sec_verdict verdict = sec_report_verdict(report);
    FILE *out = printer->out;
    fputs("{\"schema\": 1", out);
    print_text(out, "command", report->command);
    print_text(out, "verdict", sec_verdict_name(verdict));
    if (verdict == SEC_ERROR) print_text(out, "message", report->error ? report->error : "out of memory");
    print_fields(out, &report->top);
    if (printer->body) fputs(", \"text\": ", out), print_value(out, string_of(printer->body, printer->body_size));
    fputs(", \"results\": [", out);
    for (const sec_result *result = report->first; result; result = result->next) {
        fputs("\n {\"name\": ", out);
        print_value(out, string_of(result->name, strlen(result->name)));
        print_text(out, "verdict", sec_verdict_name(result->verdict == SEC_ERROR ? SEC_INCONCLUSIVE : result->verdict));
        print_fields(out, result);
        fputs(result->next ? "}," : "}\n", out);
    }
    fputs("]}\n", out);
}
