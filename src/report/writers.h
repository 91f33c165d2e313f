/* What the writers share. A new format is one file, and one row in report.c. */
#ifndef SEC_REPORT_WRITERS_H
#define SEC_REPORT_WRITERS_H

#include "report/report.h"

/* Each leaves the characters in `kept` as they are, though they are controls. */
typedef struct {
    const char *kept;
    const char *(*replacement)(char c); /* NULL, or what stands for a character that has a meaning there */
} sec_dialect;

/* escape.c. Returns the columns that the text takes; with no `out`, it only counts them. */
int sec_escape(FILE *out, const char *text, size_t size, sec_dialect dialect);

/* The replacement for XML and HTML, in text and between double quotes. */
const char *sec_markup_entity(char c);

/* Prints each line of a text, which may be NULL, after a prefix. */
void sec_print_lines(FILE *out, const char *prefix, const char *label, const char *text);

/* The length of the valid UTF-8 sequence at the start of a text, or 0. */
int sec_utf8(const char *text, size_t size, uint32_t *code);

/* report.c */
void sec_print_title(const sec_printer *printer, const sec_result *result, const char *separator, sec_dialect dialect);
void sec_print_notes(FILE *out, const char *prefix, const sec_result *result);

/* A field for people; `room` may be used to hold it. */
const char *sec_field_text(const sec_field *field, char *room, size_t size);

void sec_text_result(sec_printer *printer, const sec_result *result);
void sec_text_finish(sec_printer *printer);
void sec_tap_result(sec_printer *printer, const sec_result *result);
void sec_tap_finish(sec_printer *printer);
void sec_json_finish(sec_printer *printer);
void sec_junit_finish(sec_printer *printer);
void sec_html_finish(sec_printer *printer);

#endif
