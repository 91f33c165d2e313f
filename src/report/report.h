/* Prints a report as text, TAP, JSON, JUnit or HTML. Commands include this header alone. */
#ifndef SEC_REPORT_REPORT_H
#define SEC_REPORT_REPORT_H

#include "report/body.h"
#include "report/escape.h"
#include "report/printer.h"

/* The names that --format takes, in the order of sec_report_format, and then NULL. */
extern const char *const sec_report_formats[];

/* Attaches a printer to a report, so that text and TAP print each result as it is added. The report points to the
 * printer, which must therefore stay at its address. */
void sec_printer_open(sec_printer *printer, sec_report *report, FILE *out, sec_report_format format);

/* Prints all that has not been printed yet, and releases the printer. */
void sec_printer_finish(sec_printer *printer);

/* Returns a finished report in a format, for the caller to free, or NULL if memory runs out. */
char *sec_report_text(sec_report *report, sec_report_format format, size_t *size);

#endif
