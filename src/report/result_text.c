/* Prints the verdict, the title and the remarks of a result. */
#include "report/result_text.h"

#include <string.h>

void sec_print_verdict_label(const sec_printer *printer, sec_verdict verdict) {
    static const struct {
        const char *text;
        const char *ansi_style;
    } labels[] = {
        [SEC_SKIP] = {.text = "SKIP ", .ansi_style = "2"},                  /* dim */
        [SEC_PASS] = {.text = "PASS ", .ansi_style = "32"},                 /* green */
        [SEC_INCONCLUSIVE] = {.text = "INCONCLUSIVE ", .ansi_style = "33"}, /* yellow */
        [SEC_FINDING] = {.text = "FAIL ", .ansi_style = "1;31"},            /* bold red */
        [SEC_ERROR] = {.text = "ERROR", .ansi_style = "1;31"},
    };

    if (printer->has_colour)
        fprintf(printer->out, "\033[%sm%s\033[0m ", labels[verdict].ansi_style, labels[verdict].text);
    else
        fprintf(printer->out, "%s ", labels[verdict].text);
}

void sec_print_title(const sec_printer *printer, const sec_result *result, const char *separator,
                     sec_escape_rules rules) {
    sec_print_escaped(printer->out, result->name, strlen(result->name), rules);
    if (!printer->report->qualifiers) return;

    for (const char *const *key = printer->report->qualifiers; *key; key++) {
        const char *qualifier = sec_result_text(result, *key);
        if (!qualifier) continue;

        fputs(separator, printer->out);
        sec_print_escaped(printer->out, qualifier, strlen(qualifier), rules);
    }
}

void sec_print_remarks(FILE *out, const char *prefix, const sec_result *result) {
    sec_print_lines(out, prefix, "", sec_result_text(result, "message"));
    sec_print_lines(out, prefix, "= ", sec_result_text(result, "value"));
    sec_print_lines(out, prefix, "covered: ", sec_result_text(result, "_covered"));
    sec_print_lines(out, prefix, "warning: ", sec_result_text(result, "warning"));
    sec_print_lines(out, prefix, "", sec_result_text(result, "since"));
    sec_print_lines(out, prefix, "saved: ", sec_result_text(result, "saved"));
    sec_print_lines(out, prefix, "replay: ", sec_result_text(result, "replay"));
    sec_print_lines(out, prefix, "bisect: ", sec_result_text(result, "bisect"));
    sec_print_lines(out, prefix, "", sec_result_text(result, "_further"));
}

bool sec_is_shown_in_text(const sec_report *report, const sec_result *result) {
    if (sec_result_field(result, "_hidden")) return false;
    return !report->brief || result->verdict != SEC_PASS || sec_result_text(result, "warning");
}

const char *sec_report_error_text(const sec_report *report) {
    return report->error ? report->error : "out of memory";
}
