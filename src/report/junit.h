/* JUnit XML. An inconclusive result counts as an error, so that no CI system shows it green. */
#ifndef SEC_REPORT_JUNIT_H
#define SEC_REPORT_JUNIT_H

#include "report/printer.h"

/* Prints the whole report as one test suite. */
void sec_junit_finish(const sec_printer *printer);

#endif
