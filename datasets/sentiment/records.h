/* Splits the text of a CSV or TSV file into records and fields, working out its separator and its use of quotes. */
#ifndef SEC_DATASETS_SENTIMENT_RECORDS_H
#define SEC_DATASETS_SENTIMENT_RECORDS_H

#include "core/pool.h"

enum { SEC_MAX_COLUMNS = 64 };

/* A row of a table. Rows with nothing but empty fields are left out. */
typedef struct {
    char **fields; /* in lower case, and without the whitespace around them */
    int field_count;
    int nonempty_count;
    int64_t line;     /* where it starts, from 1 */
    bool is_too_wide; /* it has text beyond SEC_MAX_COLUMNS fields */
} sec_record;

typedef struct {
    sec_record *records;
    int64_t count;
    int width;                   /* the commonest number of fields, among records with two or more that are not empty */
    int64_t count_of_width;      /* how many of those have that number */
    int64_t unclosed_quote_line; /* the first line on which a quote opens and does not close properly; or 0 */
    sec_pool pool;               /* holds the fields */
} sec_table;

/* Parses a text whose lines end in "\n", in the dialect under which the most records have the same width. The table
 * must be freed even if this fails. */
int sec_table_parse(sec_table *table, const char *text);

/* Releases the records of a table and their fields. */
void sec_table_free(sec_table *table);

#endif
