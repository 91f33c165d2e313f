/* Reports for people: a line for each result, or a table. */
#include "report/writers.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_COLUMNS = 16, WIDEST_NAME = 72 };

static const char INDENT[] = "      ";

static void print_verdict(const sec_printer *printer, sec_verdict verdict) {
    static const char *const labels[] = {"SKIP ", "PASS ", "INCONCLUSIVE ", "FAIL ", "ERROR"};
    static const char *const colours[] = {"2", "32", "33", "1;31", "1;31"};
    if (printer->has_colour)
        fprintf(printer->out, "\033[%sm%s\033[0m ", colours[verdict], labels[verdict]);
    else
        fprintf(printer->out, "%s ", labels[verdict]);
}

static bool is_shown(const sec_report *report, const sec_result *result) {
    return !report->brief || result->verdict != SEC_PASS || sec_result_text(result, "warning");
}

void sec_text_result(sec_printer *printer, const sec_result *result) {
    const char *detail = sec_result_text(result, "_detail");
    if (printer->report->columns || !is_shown(printer->report, result)) return;
    print_verdict(printer, result->verdict);
    sec_print_title(printer, result, "  ", (sec_dialect){0});
    if (detail) fputs("   ", printer->out), sec_print_plain(printer->out, detail);
    fputc('\n', printer->out);
    sec_print_notes(printer->out, INDENT, result);
}

typedef struct {
    const char *key;
    int width;
    bool is_used, is_number;
} column;

/* The first column is the name. With no result, a cell is its column's heading. */
static const char *cell(const column *c, const sec_result *result, char *room, size_t size) {
    if (!result) return c->key ? c->key + (*c->key == '_') : "name";
    return c->key ? sec_field_text(sec_result_field(result, c->key), room, size) : result->name;
}

static int measure(const char *text) { return sec_escape(NULL, text, strlen(text), (sec_dialect){0}); }

static void print_row(const sec_printer *printer, const column *columns, int count, const sec_result *result) {
    char room[1024];
    int owed = 0;
    if (printer->report->brief && result) print_verdict(printer, result->verdict);
    if (printer->report->brief && !result) fputs(INDENT, printer->out);
    for (const column *c = columns; c < columns + count; c++) {
        if (!c->is_used) continue;
        const char *text = cell(c, result, room, sizeof room);
        const int spare = SEC_MAX(0, c->width - measure(text));
        fprintf(printer->out, "%*s", owed + (c->is_number ? spare : 0), "");
        sec_print_plain(printer->out, text);
        owed = 2 + (c->is_number ? 0 : spare);
    }
    fputc('\n', printer->out);
    if (result) sec_print_notes(printer->out, INDENT, result);
}

static void print_table(const sec_printer *printer) {
    const sec_report *report = printer->report;
    column columns[MOST_COLUMNS] = {{0}};
    char room[1024];
    int count = 1;
    for (; report->columns[count - 1]; count++) columns[count].key = report->columns[count - 1];
    for (column *c = columns; c < columns + count; c++) {
        c->width = measure(cell(c, NULL, room, sizeof room));
        for (const sec_result *result = report->first; result; result = result->next) {
            const sec_field *field = c->key ? sec_result_field(result, c->key) : NULL;
            if (!is_shown(report, result) || (c->key && (!field || field->kind == SEC_NOTHING))) continue;
            c->width = SEC_MAX(c->width, SEC_MIN(measure(cell(c, result, room, sizeof room)), WIDEST_NAME));
            c->is_used = true;
            c->is_number = field && field->kind <= SEC_REAL;
        }
    }
    if (columns[0].is_used) print_row(printer, columns, count, NULL);
    for (const sec_result *result = report->first; result; result = result->next)
        if (is_shown(report, result)) print_row(printer, columns, count, result);
}

void sec_text_finish(sec_printer *printer) {
    const sec_report *report = printer->report;
    const char *summary = sec_result_text(&report->top, "summary");
    if (report->columns) print_table(printer);
    sec_print_lines(printer->out, "", "", summary);
    if (summary || report->judges_nothing || !report->first) return;
    fprintf(printer->out, "%" PRId64 " passed, %" PRId64 " failed", report->count[SEC_PASS],
            report->count[SEC_FINDING]);
    if (report->count[SEC_INCONCLUSIVE])
        fprintf(printer->out, ", %" PRId64 " inconclusive", report->count[SEC_INCONCLUSIVE]);
    if (report->count[SEC_SKIP]) fprintf(printer->out, ", %" PRId64 " skipped", report->count[SEC_SKIP]);
    if (report->error) fputs(", and not everything could run", printer->out);
    fputc('\n', printer->out);
}
