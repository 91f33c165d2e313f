/* The Test Anything Protocol. An inconclusive result is "not ok", and a known failure is a TODO. */
#ifndef SEC_REPORT_TAP_H
#define SEC_REPORT_TAP_H

#include "report/printer.h"

/* Prints the test line of a result that has just been added, and its remarks as comments. */
void sec_tap_print_result(sec_printer *printer, const sec_result *result);

/* Prints the body and the summary as comments, and then the plan, or "Bail out!" after an error. */
void sec_tap_finish(const sec_printer *printer);

#endif
