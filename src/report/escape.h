/* Prints text from users and files so that it cannot act as a terminal command, as markup or as a line of TAP.
 * Control characters, and bytes that are not UTF-8, are printed as \xNN. */
#ifndef SEC_REPORT_ESCAPE_H
#define SEC_REPORT_ESCAPE_H

#include <stdio.h>

/* The length of "\xNN". */
enum { SEC_HEX_ESCAPE_LENGTH = 4 };

/* What an output format adds to that rule. {0} adds nothing. */
typedef struct {
    /* The control characters to print unchanged, or NULL. */
    const char *allowed_controls;
    /* Returns what to print for a character that has a meaning in the format, and NULL for any other. May be NULL. */
    const char *(*replacement)(char character);
} sec_escape_rules;

/* Prints `size` bytes of text, escaped. */
void sec_print_escaped(FILE *out, const char *text, size_t size, sec_escape_rules rules);

/* Prints a string, escaped with no further rules. */
void sec_print_plain(FILE *out, const char *text);

/* Returns the number of terminal columns that sec_print_plain fills with a string. */
int sec_plain_width(const char *text);

/* Prints each line of `text`, escaped, after `prefix` and `label`. Prints nothing if `text` is NULL. */
void sec_print_lines(FILE *out, const char *prefix, const char *label, const char *text);

/* The `replacement` for XML and HTML, which serves both in text and between double quotes. */
const char *sec_markup_entity(char character);

/* Prints `size` bytes as the text of XML or HTML, with its line breaks. */
void sec_print_markup_text(FILE *out, const char *text, size_t size);

#endif
