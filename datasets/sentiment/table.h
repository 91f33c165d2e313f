/* Reads labelled texts from a table, whose separator, header and columns are worked out from what it holds. */
#ifndef SEC_DATASETS_SENTIMENT_TABLE_H
#define SEC_DATASETS_SENTIMENT_TABLE_H

#include "core/pool.h"
#include "datasets/sentiment/labelled.h"

/* Appends the rows of a CSV or TSV text to a list, with their strings in `pool`. `path` is for messages. */
int sec_table_read(const char *path, const char *text, sec_pool *pool, sec_labelled_list *list);

#endif
