/* The table of the text format. */
#ifndef SEC_REPORT_TABLE_H
#define SEC_REPORT_TABLE_H

#include "report/printer.h"

/* Prints a row for each result that is shown: its name, and then its fields whose keys are the report's `columns`.
 * A column that no row has a value for is left out. */
void sec_print_table(const sec_printer *printer);

#endif
