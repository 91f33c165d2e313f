/* Writes a report as JUnit XML. */
#include "report/junit.h"

#include "report/result_text.h"

#include <inttypes.h>
#include <string.h>

/* Prints the element that says why a test case did not pass. `diagnosis`, `message` and `replay` may be NULL. */
static void print_cause(FILE *out, sec_verdict verdict, const char *diagnosis, const char *message,
                        const char *replay) {
    static const char *const elements[] = {
        [SEC_SKIP] = "skipped",
        [SEC_INCONCLUSIVE] = "error",
        [SEC_FINDING] = "failure",
        [SEC_ERROR] = "error",
    };
    if (!message) message = "";
    const size_t first_line_length = strcspn(message, "\n");

    fprintf(out, "<%s", elements[verdict]);
    if (verdict != SEC_SKIP) fprintf(out, " type=\"%s\"", diagnosis ? diagnosis : sec_verdict_name(verdict));
    fputs(" message=\"", out);
    sec_print_markup_text(out, message, first_line_length);
    fputs("\">", out);

    sec_print_markup_text(out, message, strlen(message));
    if (replay) {
        fputs("\nreplay: ", out);
        sec_print_markup_text(out, replay, strlen(replay));
    }
    fprintf(out, "</%s>", elements[verdict]);
}

static void print_test_case(const sec_printer *printer, const sec_result *result) {
    FILE *out = printer->out;
    fprintf(out, "<testcase classname=\"secant.%s\" name=\"", printer->report->command);
    sec_print_title(printer, result, " ", (sec_escape_rules){.replacement = sec_markup_entity});
    fputs("\">", out);

    if (result->verdict != SEC_PASS) {
        print_cause(out, result->verdict, sec_result_text(result, "diagnosis"), sec_result_text(result, "message"),
                    sec_result_text(result, "replay"));
    }
    fputs("</testcase>\n", out);
}

/* Prints an extra test case, named "run", for the error of the command as a whole. */
static void print_command_error(FILE *out, const sec_report *report) {
    fprintf(out, "<testcase classname=\"secant.%s\" name=\"run\">", report->command);
    print_cause(out, SEC_ERROR, NULL, sec_report_error_text(report), NULL);
    fputs("</testcase>\n", out);
}

void sec_junit_finish(const sec_printer *printer) {
    const sec_report *report = printer->report;
    FILE *out = printer->out;

    const bool has_command_error = sec_report_verdict(report) == SEC_ERROR;
    const int64_t skipped = report->count[SEC_SKIP];
    const int64_t failures = report->count[SEC_FINDING];
    const int64_t errors = report->count[SEC_INCONCLUSIVE] + report->count[SEC_ERROR] + (has_command_error ? 1 : 0);
    const int64_t tests = report->count[SEC_PASS] + skipped + failures + errors;

    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", out);
    fprintf(out, "<testsuite name=\"secant %s\" tests=\"%" PRId64 "\"", report->command, tests);
    fprintf(out, " failures=\"%" PRId64 "\" errors=\"%" PRId64 "\" skipped=\"%" PRId64 "\">\n", failures, errors,
            skipped);

    for (const sec_result *result = report->first; result; result = result->next) print_test_case(printer, result);
    if (has_command_error) print_command_error(out, report);
    fputs("</testsuite>\n</testsuites>\n", out);
}
