/* The table of writers, and the printer that drives one of them. A new format is one file, and one row here. */
#include "report/report.h"

#include "report/html/page.h"
#include "report/json.h"
#include "report/junit.h"
#include "report/markdown.h"
#include "report/tap.h"
#include "report/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const sec_report_formats[] = {"text", "tap", "json", "junit", NULL};

typedef struct {
    void (*print_result)(sec_printer *printer, const sec_result *result); /* NULL if `finish` prints everything */
    void (*finish)(const sec_printer *printer);
} report_writer;

static const report_writer WRITERS[] = {
    [SEC_AS_TEXT] = {.print_result = sec_text_print_result, .finish = sec_text_finish},
    [SEC_AS_TAP] = {.print_result = sec_tap_print_result, .finish = sec_tap_finish},
    [SEC_AS_JSON] = {.finish = sec_json_finish},
    [SEC_AS_JUNIT] = {.finish = sec_junit_finish},
    [SEC_AS_HTML] = {.finish = sec_html_finish},
    [SEC_AS_MARKDOWN] = {.finish = sec_markdown_finish},
};

static void on_result_added(void *context, const sec_result *result) {
    sec_printer *printer = context;
    const report_writer *writer = &WRITERS[printer->format];
    if (writer->print_result) writer->print_result(printer, result);

    const bool is_table = printer->report->columns != NULL;
    if (!is_table) fflush(printer->out);
}

static bool environment_allows_colour(void) {
    const char *no_colour = getenv("NO_COLOR");
    if (no_colour && *no_colour) return false;

    const char *terminal = getenv("TERM");
    return terminal && strcmp(terminal, "dumb") != 0;
}

void sec_printer_open(sec_printer *printer, sec_report *report, FILE *out, sec_report_format format) {
    const bool is_terminal = isatty(fileno(out));
    *printer = (sec_printer){
        .report = report,
        .out = out,
        .format = format,
        .is_terminal = is_terminal,
        .has_colour = is_terminal && environment_allows_colour(),
    };

    report->listener = on_result_added;
    report->context = printer;
}

void sec_printer_finish(sec_printer *printer) {
    WRITERS[printer->format].finish(printer);
    free(printer->body);
}

char *sec_report_text(sec_report *report, sec_report_format format, size_t *size) {
    char *text = NULL;
    FILE *out = open_memstream(&text, size);
    if (!out) return NULL;

    sec_printer printer = {.report = report, .out = out, .format = format};
    for (const sec_result *result = report->first; result; result = result->next) on_result_added(&printer, result);
    sec_printer_finish(&printer);

    if (fclose(out) != 0) {
        free(text);
        return NULL;
    }
    return text;
}
