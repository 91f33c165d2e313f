/* TAP, with the plan last. What is inconclusive is not ok, and a known failure is a TODO. */
#include "report/writers.h"

#include <inttypes.h>

static const char *replacement(char c) { return c == '#' ? "\\#" : c == '\\' ? "\\\\" : NULL; }

void sec_tap_result(sec_printer *printer, const sec_result *result) {
    const char *message = sec_result_text(result, "message");
    const char *known =
        result->verdict == SEC_PASS || sec_result_text(result, "diagnosis") ? sec_result_text(result, "known") : NULL;
    const bool is_skip = result->verdict == SEC_SKIP && !known;
    fprintf(printer->out, "%sok %" PRId64 " - ", result->verdict == SEC_PASS || is_skip ? "" : "not ",
            ++printer->printed);
    sec_print_title(printer, result, " ", (sec_dialect){.replacement = replacement});
    if (is_skip) fputs(" # SKIP ", printer->out), sec_print_plain(printer->out, message ? message : "");
    if (known) fputs(" # TODO ", printer->out), sec_print_plain(printer->out, known);
    fputs(result->verdict == SEC_INCONCLUSIVE ? " (inconclusive)\n" : "\n", printer->out);
    sec_print_lines(printer->out, "# ", "", sec_result_text(result, "_detail"));
    if (!is_skip) sec_print_notes(printer->out, "# ", result);
}

void sec_tap_finish(sec_printer *printer) {
    const sec_report *report = printer->report;
    sec_print_lines(printer->out, "# ", "", printer->body);
    sec_print_lines(printer->out, "# ", "", sec_result_text(&report->top, "summary"));
    if (sec_report_verdict(report) == SEC_ERROR) {
        fputs("Bail out! ", printer->out);
        sec_print_plain(printer->out, report->error ? report->error : "out of memory");
        fputc('\n', printer->out);
    } else {
        fprintf(printer->out, "1..%" PRId64 "%s\n", printer->printed,
                printer->printed ? "" : " # SKIP nothing to judge");
    }
}
