/* The summary of a nightly run, for the page of a CI job. */
#ifndef SEC_REPORT_MARKDOWN_H
#define SEC_REPORT_MARKDOWN_H

#include "report/printer.h"

void sec_markdown_finish(const sec_printer *printer);

#endif
