/* The body of a report: free text that a command prints besides its results, such as generated text or a tensor's
 * values. JSON has it under the key `text`, and TAP as comments. */
#ifndef SEC_REPORT_BODY_H
#define SEC_REPORT_BODY_H

#include "report/printer.h"

/* Opens a stream for the body, which the caller closes. Returns NULL, with a message, on failure. What is written to
 * it gets escaped as in escape.h, unless it `is_data` and is printed in the text format to a file or a pipe. */
FILE *sec_printer_body(sec_printer *printer, bool is_data);

#endif
