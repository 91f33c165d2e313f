/* Tasks whose data are sequences with one class each. A batch of them takes as many windows as its longest needs. */
#ifndef SEC_DATASETS_EXAMPLES_H
#define SEC_DATASETS_EXAMPLES_H

#include "datasets/dataset.h"

typedef struct {
    const void *steps; /* int32 symbols, or bytes that stand for numbers from 0 to 1 */
    int64_t length, label;
} sec_example;

/* Takes over a dataset whose form is filled in. The arrays must last as long as it does. */
int sec_examples_open(sec_dataset *data, const sec_example *train, int64_t trained, const sec_example *valid,
                      int64_t validated);

void sec_examples_next(sec_dataset *data, sec_window *window);
void sec_examples_validation(const sec_dataset *data, int64_t index, sec_window *window);

#endif
