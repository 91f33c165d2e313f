/* Writes a report in the text format. */
#include "report/text.h"

#include "report/result_text.h"
#include "report/table.h"

#include <inttypes.h>

void sec_text_print_result(sec_printer *printer, const sec_result *result) {
    const bool is_table = printer->report->columns != NULL;
    if (is_table || !sec_is_shown_in_text(printer->report, result)) return;

    if (sec_result_field(result, "_is_known"))
        fputs("KNOWN ", printer->out);
    else
        sec_print_verdict_label(printer, result->verdict);

    sec_print_title(printer, result, "  ", (sec_escape_rules){0});
    const char *detail = sec_result_text(result, "_detail");
    if (detail) {
        fputs("   ", printer->out);
        sec_print_plain(printer->out, detail);
    }
    fputc('\n', printer->out);

    sec_print_remarks(printer->out, SEC_VERDICT_INDENT, result);
}

static void print_verdict_counts(FILE *out, const sec_report *report) {
    const int64_t *count = report->count;
    fprintf(out, "%" PRId64 " passed, %" PRId64 " failed", count[SEC_PASS], count[SEC_FINDING]);
    if (count[SEC_INCONCLUSIVE]) fprintf(out, ", %" PRId64 " inconclusive", count[SEC_INCONCLUSIVE]);
    if (count[SEC_SKIP]) fprintf(out, ", %" PRId64 " skipped", count[SEC_SKIP]);
    if (report->error) fputs(", and not everything could run", out);
    fputc('\n', out);
}

void sec_text_finish(const sec_printer *printer) {
    const sec_report *report = printer->report;
    sec_print_lines(printer->out, "", "", sec_result_text(&report->top, "_lead"));
    if (report->columns) sec_print_table(printer);

    const char *summary = sec_result_text(&report->top, "summary");
    if (summary)
        sec_print_lines(printer->out, "", "", summary);
    else if (report->first && !report->judges_nothing)
        print_verdict_counts(printer->out, report);
}
