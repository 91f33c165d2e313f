/* Building short texts in fixed buffers, and reading the numbers that people type. */
#ifndef SEC_CORE_TEXT_H
#define SEC_CORE_TEXT_H

#include "core/dtype.h"
#include "core/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Appends to a string, cutting off what does not fit. */
void sec_append(char *text, size_t size, const char *format, ...) SEC_PRINTF(3);
#define SEC_APPEND(array, ...) sec_append(array, sizeof(array), __VA_ARGS__)
#define SEC_PRINT(array, ...) ((array)[0] = 0, SEC_APPEND(array, __VA_ARGS__))

/* Appends "[2, 3]". */
void sec_append_list(char *text, size_t size, const int64_t *values, int count);

/* Appends a word so that a POSIX shell reads it back as that one word. */
void sec_append_word(char *text, size_t size, const char *word);

/* Appends the shortest decimal that reads back as exactly `value`. */
void sec_append_real(char *text, size_t size, double value);

/* The same for a stored element of any dtype. */
void sec_append_element(char *text, size_t size, const void *element, secant_dtype dtype);

/* strtod with a decimal point, whatever the locale of the host program. */
double sec_strtod(const char *text, const char **end);

/* These read a whole text, with optional spaces around it. An integer may be written 1e6. */
bool sec_parse_real(const char *text, double *value);
bool sec_parse_integer(const char *text, int64_t *value);

/* A real, or true or false in any case. */
bool sec_parse_truth(const char *text, double *value);

/* $TMPDIR, or /tmp. */
const char *sec_temporary_folder(void);

/* The number of single-letter edits between two words, for "did you mean". */
int sec_edit_distance(const char *a, const char *b);

#endif
