/* JUnit XML. What is inconclusive is an error, so that no harness shows it green. */
#include "report/writers.h"

#include <inttypes.h>
#include <string.h>

static void print_text(FILE *out, const char *text, size_t size) {
    sec_escape(out, text, size, (sec_dialect){"\n", sec_markup_entity});
}

static void print_outcome(FILE *out, sec_verdict verdict, const char *type, const char *message, const char *replay) {
    static const char *const elements[] = {"skipped", NULL, "error", "failure", "error"};
    if (verdict == SEC_PASS) return;
    fprintf(out, "<%s", elements[verdict]);
    if (verdict != SEC_SKIP) fprintf(out, " type=\"%s\"", type ? type : sec_verdict_name(verdict));
    fputs(" message=\"", out);
    if (message) print_text(out, message, strcspn(message, "\n"));
    fputs("\">", out);
    if (message) print_text(out, message, strlen(message));
    if (replay) fputs("\nreplay: ", out), print_text(out, replay, strlen(replay));
    fprintf(out, "</%s>", elements[verdict]);
}

void sec_junit_finish(sec_printer *printer) {
    const sec_report *report = printer->report;
    const int64_t *count = report->count;
    const bool is_cut_short = sec_report_verdict(report) == SEC_ERROR;
    const int64_t errors = count[SEC_INCONCLUSIVE] + count[SEC_ERROR] + is_cut_short;
    FILE *out = printer->out;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"secant %s\" tests=\"%" PRId64
            "\" failures=\"%" PRId64 "\" errors=\"%" PRId64 "\" skipped=\"%" PRId64 "\">\n",
            report->command, count[SEC_SKIP] + count[SEC_PASS] + count[SEC_FINDING] + errors, count[SEC_FINDING],
            errors, count[SEC_SKIP]);
    for (const sec_result *result = report->first; result; result = result->next) {
        fprintf(out, "<testcase classname=\"secant.%s\" name=\"", report->command);
        sec_print_title(printer, result, " ", (sec_dialect){.replacement = sec_markup_entity});
        fputs("\">", out);
        print_outcome(out, result->verdict, sec_result_text(result, "diagnosis"), sec_result_text(result, "message"),
                      sec_result_text(result, "replay"));
        fputs("</testcase>\n", out);
    }
    if (is_cut_short) {
        fprintf(out, "<testcase classname=\"secant.%s\" name=\"run\">", report->command);
        print_outcome(out, SEC_ERROR, NULL, report->error ? report->error : "out of memory", NULL);
        fputs("</testcase>\n", out);
    }
    fputs("</testsuite>\n</testsuites>\n", out);
}
