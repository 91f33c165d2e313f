/* Reading labelled texts: one file for each class with a text on each line, or one table. */
#ifndef SEC_DATASETS_LABELLED_H
#define SEC_DATASETS_LABELLED_H

#include "datasets/dataset.h"

/* Both are UTF-8 in lower case. */
typedef struct {
    const char *label, *text;
    int64_t line;
} sec_labelled;

/* `where` is a table, a folder, files joined by commas, a glob, or the name that files share before a dot.
 * The caller frees `rows`; the texts last as long as the dataset. */
int sec_labelled_read(sec_dataset *data, const char *where, sec_labelled **rows, int64_t *count);

/* Puts UTF-8 in lower case, as far as that keeps its length. */
void sec_lower(char *text);

/* table.c: the same for the text of a CSV or TSV file. */
int sec_table_read(const char *path, const char *text, sec_pool *pool, sec_labelled **rows, int64_t *count);

#endif
