/* Reads labelled texts from a table, whose separator, header and columns are worked out from what it holds. */
#ifndef SEC_DATASETS_SENTIMENT_TABLE_H
#define SEC_DATASETS_SENTIMENT_TABLE_H

#include "datasets/sentiment/labelled.h"
#include "datasets/task.h"

/* Appends the rows of a CSV or TSV text to a list, and adds a line to the dataset's `columns`. `path` is for messages.
 */
int sec_table_read(sec_dataset *data, const char *path, const char *text, sec_labelled_list *list);

#endif
