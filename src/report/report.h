/* The writers, which print a report as text, TAP, JSON, JUnit or HTML. */
#ifndef SEC_REPORT_REPORT_H
#define SEC_REPORT_REPORT_H

#include "core/result.h"

#include <stdio.h>

enum { SEC_AS_TEXT, SEC_AS_TAP, SEC_AS_JSON, SEC_AS_JUNIT, SEC_AS_HTML /* of a nightly run only */ };
extern const char *const sec_report_formats[];

typedef struct {
    sec_report *report;
    FILE *out;
    int format;
    bool is_terminal, has_colour;
    int64_t printed;
    char *body; /* the free text, in formats that print it last */
    size_t body_size;
    char character[4];
    int held;
} sec_printer;

/* Text and TAP print each result as it is added. A printer must stay at its address. */
void sec_printer_open(sec_printer *printer, sec_report *report, FILE *out, int format);
void sec_printer_finish(sec_printer *printer);

/* A finished report in a format, for the caller to free; NULL if memory runs out. */
char *sec_report_text(sec_report *report, int format, size_t *size);

/* A stream for free text, which the caller closes; NULL on failure. It stays text, unless it is data that is not
 * going to a terminal. JSON has it under `text`, and TAP as comments. */
FILE *sec_printer_body(sec_printer *printer, bool is_data);

/* Prints text so that it stays text: control characters and bytes that are not UTF-8 become \xNN. */
void sec_print_plain(FILE *out, const char *text);

#endif
