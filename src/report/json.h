/* JSON: one object for the whole report, with its results in a list. */
#ifndef SEC_REPORT_JSON_H
#define SEC_REPORT_JSON_H

#include "report/printer.h"

/* Prints the whole report. */
void sec_json_finish(const sec_printer *printer);

#endif
