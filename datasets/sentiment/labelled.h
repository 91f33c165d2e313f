/* A list of texts with their labels, as read from the user's files. */
#ifndef SEC_DATASETS_SENTIMENT_LABELLED_H
#define SEC_DATASETS_SENTIMENT_LABELLED_H

#include <stdint.h>

/* The label and the text are UTF-8 in lower case. */
typedef struct {
    const char *label;
    const char *text;
    int64_t line; /* where it starts in its file, from 1 */
} sec_labelled_text;

/* It starts as {0}, and its owner frees `texts`. The strings belong to the dataset's pool. */
typedef struct {
    sec_labelled_text *texts;
    int64_t count;
} sec_labelled_list;

/* Appends a text. */
int sec_labelled_append(sec_labelled_list *list, sec_labelled_text text);

/* Sorts the texts by label, and those of one label by line. So their order does not depend on how they were saved. */
void sec_labelled_sort(sec_labelled_list *list);

#endif
