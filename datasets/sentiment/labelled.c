/* Grows and sorts a list of labelled texts. */
#include "datasets/sentiment/labelled.h"

#include "core/pool.h"

#include <stdlib.h>
#include <string.h>

int sec_labelled_append(sec_labelled_list *list, sec_labelled_text text) {
    SEC_TRY(sec_grow(&list->texts, list->count, sizeof text));
    list->texts[list->count++] = text;
    return 0;
}

static int compare_by_label_then_line(const void *left, const void *right) {
    const sec_labelled_text *a = left;
    const sec_labelled_text *b = right;
    const int label_order = strcmp(a->label, b->label);
    if (label_order != 0) return label_order;
    return (a->line > b->line) - (a->line < b->line);
}

void sec_labelled_sort(sec_labelled_list *list) {
    if (list->count > 0) qsort(list->texts, (size_t)list->count, sizeof *list->texts, compare_by_label_then_line);
}
