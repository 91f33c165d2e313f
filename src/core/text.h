/* Building short texts in fixed buffers, and reading the numbers that people type. */
#ifndef SEC_CORE_TEXT_H
#define SEC_CORE_TEXT_H

#include "core/dtype.h"
#include "core/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Appends to the string in a buffer of `size` bytes, cutting off what does not fit. */
void sec_append(char *text, size_t size, const char *format, ...) SEC_PRINTF(3);

/* Appends to the string in a char array. It must be an array, and not a pointer. */
#define SEC_APPEND(array, ...) sec_append(array, sizeof(array), __VA_ARGS__)

/* Replaces the string in a char array. */
#define SEC_PRINT(array, ...) ((array)[0] = 0, SEC_APPEND(array, __VA_ARGS__))

/* Appends a list such as "[2, 3]". */
void sec_append_list(char *text, size_t size, const int64_t *values, int count);

/* Appends a word to a command line, after a space, and quoted so that a POSIX shell reads it back as that one word. */
void sec_append_word(char *text, size_t size, const char *word);

/* Appends the shortest decimal that reads back as exactly `value`. */
void sec_append_real(char *text, size_t size, double value);

/* Appends a stored element of any dtype, with the digits that tell it from its neighbours in that dtype. */
void sec_append_element(char *text, size_t size, const void *element, secant_dtype dtype);

/* Reads a number as strtod does, but with a decimal point, whatever the locale of the host program. */
double sec_strtod(const char *text, const char **end);

/* Reads a whole text as a finite real number, with optional spaces around it. Returns whether it is one. */
bool sec_parse_real(const char *text, double *value);

/* Reads a whole text as an integer, with optional spaces around it. It may be written 1e6. Returns whether it is
 * one. */
bool sec_parse_integer(const char *text, int64_t *value);

/* Like sec_parse_real, but also reads "true" as 1 and "false" as 0, in upper or lower case. */
bool sec_parse_truth(const char *text, double *value);

/* Returns $TMPDIR, or else /tmp. */
const char *sec_temporary_folder(void);

/* Returns the number of single-letter edits between two words, for "did you mean". */
int sec_edit_distance(const char *a, const char *b);

#endif
