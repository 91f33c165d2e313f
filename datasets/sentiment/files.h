/* Reads labelled texts from the user's files: one table, or one file for each class with a text on each line. */
#ifndef SEC_DATASETS_SENTIMENT_FILES_H
#define SEC_DATASETS_SENTIMENT_FILES_H

#include "datasets/sentiment/labelled.h"
#include "datasets/task.h"

/* Appends the texts at `location` to a list. It is a table, a folder, files joined by commas, a glob, or the name that
 * files share before a dot. */
int sec_read_labelled_files(sec_dataset *data, const char *location, sec_labelled_list *list);

#endif
