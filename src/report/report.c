#include "core/text.h"
#include "report/writers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

const char *const sec_report_formats[] = {"text", "tap", "json", "junit", NULL};

static const struct {
    void (*result)(sec_printer *printer, const sec_result *result);
    void (*finish)(sec_printer *printer);
} writers[] = {{sec_text_result, sec_text_finish},
               {sec_tap_result, sec_tap_finish},
               {NULL, sec_json_finish},
               {NULL, sec_junit_finish},
               {NULL, sec_html_finish}};

static void on_result(void *context, const sec_result *result) {
    sec_printer *printer = context;
    if (writers[printer->format].result) writers[printer->format].result(printer, result);
    if (!printer->report->columns) fflush(printer->out);
}

void sec_printer_open(sec_printer *printer, sec_report *report, FILE *out, int format) {
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    *printer = (sec_printer){.report = report, .out = out, .format = format, .is_terminal = isatty(fileno(out))};
    printer->has_colour =
        printer->is_terminal && !(no_colour && *no_colour) && terminal && strcmp(terminal, "dumb") != 0;
    report->listener = on_result;
    report->context = printer;
}

void sec_printer_finish(sec_printer *printer) {
    writers[printer->format].finish(printer);
    free(printer->body);
}

char *sec_report_text(sec_report *report, int format, size_t *size) {
    char *text = NULL;
    sec_printer printer = {.report = report, .out = open_memstream(&text, size), .format = format};
    if (!printer.out) return NULL;
    for (const sec_result *result = report->first; result; result = result->next) on_result(&printer, result);
    sec_printer_finish(&printer);
    return fclose(printer.out) ? (free(text), NULL) : text;
}

void sec_print_title(const sec_printer *printer, const sec_result *result, const char *separator, sec_dialect dialect) {
    sec_escape(printer->out, result->name, strlen(result->name), dialect);
    for (const char *const *key = printer->report->qualifiers; key && *key; key++) {
        const char *text = sec_result_text(result, *key);
        if (text) fputs(separator, printer->out), sec_escape(printer->out, text, strlen(text), dialect);
    }
}

void sec_print_notes(FILE *out, const char *prefix, const sec_result *result) {
    sec_print_lines(out, prefix, "", sec_result_text(result, "message"));
    sec_print_lines(out, prefix, "= ", sec_result_text(result, "value"));
    sec_print_lines(out, prefix, "warning: ", sec_result_text(result, "warning"));
    sec_print_lines(out, prefix, "saved: ", sec_result_text(result, "saved"));
    sec_print_lines(out, prefix, "replay: ", sec_result_text(result, "replay"));
}

const char *sec_field_text(const sec_field *field, char *room, size_t size) {
    *room = 0;
    switch (field ? field->kind : SEC_NOTHING) {
    case SEC_INTEGER: sec_append(room, size, "%" PRId64, field->integer); break;
    case SEC_UNSIGNED: sec_append(room, size, "%" PRIu64, field->natural); break;
    case SEC_REAL: sec_append(room, size, "%.4g", isnan(field->real) ? NAN : field->real + 0.0); break;
    case SEC_LIST: sec_append_list(room, size, field->list, field->length); break;
    case SEC_TEXT: return field->text;
    default: return "-";
    }
    return room;
}
