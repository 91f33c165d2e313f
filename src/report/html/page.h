/* HTML: the report of a nightly run as one page, which needs no script and loads nothing. */
#ifndef SEC_REPORT_HTML_PAGE_H
#define SEC_REPORT_HTML_PAGE_H

#include "report/printer.h"

/* Prints the whole page. */
void sec_html_finish(const sec_printer *printer);

#endif
