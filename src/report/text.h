/* The text format, for people: a line for each result, or a table if the report names columns. */
#ifndef SEC_REPORT_TEXT_H
#define SEC_REPORT_TEXT_H

#include "report/printer.h"

/* Prints a result that has just been added, unless it belongs in a table. */
void sec_text_print_result(sec_printer *printer, const sec_result *result);

/* Prints the table, if there is one, and the closing line. */
void sec_text_finish(const sec_printer *printer);

#endif
