/* Writes a report as TAP. */
#include "report/tap.h"

#include "report/result_text.h"

#include <inttypes.h>

static const char COMMENT_PREFIX[] = "# ";

/* Escapes a character of a test's name, where "#" would start a directive such as SKIP. */
static const char *name_replacement(char character) {
    if (character == '#') return "\\#";
    if (character == '\\') return "\\\\";
    return NULL;
}

/* Returns the reason why a result is expected to fail, or NULL. It counts only if the result passed or has a diagnosis:
 * a check that did not run says nothing about its known failure. */
static const char *todo_reason(const sec_result *result) {
    const bool was_judged = result->verdict == SEC_PASS || sec_result_text(result, "diagnosis");
    return was_judged ? sec_result_text(result, "known") : NULL;
}

static void print_directive(FILE *out, const char *directive, const char *reason) {
    fprintf(out, " # %s ", directive);
    if (reason) sec_print_plain(out, reason);
}

void sec_tap_print_result(sec_printer *printer, const sec_result *result) {
    FILE *out = printer->out;
    const char *todo = todo_reason(result);
    const bool is_skip = result->verdict == SEC_SKIP && !todo;
    const bool is_ok = result->verdict == SEC_PASS || is_skip;

    printer->tap_test_count++;
    fprintf(out, "%s %" PRId64 " - ", is_ok ? "ok" : "not ok", printer->tap_test_count);
    sec_print_title(printer, result, " ", (sec_escape_rules){.replacement = name_replacement});
    if (is_skip) print_directive(out, "SKIP", sec_result_text(result, "message"));
    if (todo) print_directive(out, "TODO", todo);
    if (result->verdict == SEC_INCONCLUSIVE) fputs(" (inconclusive)", out);
    fputc('\n', out);

    sec_print_lines(out, COMMENT_PREFIX, "", sec_result_text(result, "_detail"));
    if (!is_skip) sec_print_remarks(out, COMMENT_PREFIX, result);
}

void sec_tap_finish(const sec_printer *printer) {
    const sec_report *report = printer->report;
    FILE *out = printer->out;
    sec_print_lines(out, COMMENT_PREFIX, "", printer->body);
    sec_print_lines(out, COMMENT_PREFIX, "", sec_result_text(&report->top, "summary"));

    if (sec_report_verdict(report) == SEC_ERROR) {
        fputs("Bail out! ", out);
        sec_print_plain(out, sec_report_error_text(report));
        fputc('\n', out);
    } else if (printer->tap_test_count == 0) {
        fputs("1..0 # SKIP nothing to judge\n", out);
    } else {
        fprintf(out, "1..%" PRId64 "\n", printer->tap_test_count);
    }
}
