/* The syntax of a suite file: lines, comments, quotes and words. All of these functions edit their text in place.
 *
 * The inih library would cut lines at 200 bytes and names at 50, and would not report an empty section. */
#ifndef SEC_RUN_NIGHTLY_INI_H
#define SEC_RUN_NIGHTLY_INI_H

#include "core/option.h"

/* A position in a text. */
typedef struct {
    char *rest; /* NULL at the end */
    int lines_read;
} sec_ini_cursor;

typedef enum { SEC_SPLIT_AT_BLANKS, SEC_SPLIT_AT_BLANKS_AND_COMMAS } sec_ini_separators;

/* Returns the next line, trimmed and without its comment. A line that then ends in a backslash is joined to the next
 * that is not a comment. The cursor must not be at the end. */
char *sec_ini_next_line(sec_ini_cursor *cursor);

/* Returns a text without the blanks at its ends. */
char *sec_ini_trim(char *text);

/* Returns a value without the quotes that enclose all of it, if there are such. */
char *sec_ini_unquote(char *value);

/* Splits a trimmed text into words, and removes their quotes and backslashes. The list is allocated in the pool. */
int sec_ini_split(char *text, sec_ini_separators separators, sec_pool *pool, sec_words *words);

#endif
