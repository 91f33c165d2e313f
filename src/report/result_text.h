/* The parts of a report that several formats print alike. */
#ifndef SEC_REPORT_RESULT_TEXT_H
#define SEC_REPORT_RESULT_TEXT_H

#include "report/escape.h"
#include "report/printer.h"

/* As wide as a verdict label, so that what follows either of them lines up. */
#define SEC_VERDICT_INDENT "      "

/* Prints a verdict as the text format shows it, such as "PASS  ", in colour if the printer has it. */
void sec_print_verdict_label(const sec_printer *printer, sec_verdict verdict);

/* Prints a result's name, and then the values of the report's qualifiers, each after `separator`. */
void sec_print_title(const sec_printer *printer, const sec_result *result, const char *separator,
                     sec_escape_rules rules);

/* Prints the lines that follow a result's title, each after `prefix`: its message, value and warning, what it saved,
 * and how to replay it. */
void sec_print_remarks(FILE *out, const char *prefix, const sec_result *result);

/* Whether the text format shows a result. A brief report leaves out the passes that have no warning. */
bool sec_is_shown_in_text(const sec_report *report, const sec_result *result);

/* Returns why a report has the verdict SEC_ERROR. */
const char *sec_report_error_text(const sec_report *report);

#endif
