/* The state of printing one report to one stream, which every writer is given. */
#ifndef SEC_REPORT_PRINTER_H
#define SEC_REPORT_PRINTER_H

#include "core/result.h"
#include "report/utf8.h"

#include <stdio.h>

typedef enum {
    SEC_AS_TEXT,
    SEC_AS_TAP,
    SEC_AS_JSON,
    SEC_AS_JUNIT,

    /* For the report of a nightly run only. */
    SEC_AS_HTML,
    SEC_AS_MARKDOWN
} sec_report_format;

typedef struct {
    sec_report *report;
    FILE *out;
    sec_report_format format;
    bool is_terminal;
    bool has_colour;
    int64_t tap_test_count; /* the test lines that TAP has printed so far */

    /* The body is the free text of body.h. Every format but text collects it here, and prints it at the end. */
    char *body;
    size_t body_size;

    /* The text format prints the body as it comes, but for its latest character, which may still lack some bytes. */
    char pending_character[SEC_UTF8_MAX_LENGTH];
    size_t pending_size;
} sec_printer;

#endif
