/* Serves the tasks whose data are examples: sequences with one class each. A batch has one example in each batch row,
 * and takes as many windows as its longest example needs. */
#ifndef SEC_DATASETS_EXAMPLES_H
#define SEC_DATASETS_EXAMPLES_H

#include "datasets/task.h"

typedef struct {
    const void *steps; /* int32 symbols [length], or bytes [length, inputs] that stand for numbers from 0 to 1 */
    int64_t length;
    int64_t label;
} sec_example;

typedef struct {
    sec_example *examples;
    int64_t count;
} sec_example_set;

/* Completes a dataset whose form is filled in. The examples must last as long as the dataset. */
int sec_examples_open(sec_dataset *data, sec_example_set train, sec_example_set valid);

/* Does a task's `next`. The examples are shuffled anew for each epoch. */
void sec_examples_next(sec_dataset *data, sec_window *window);

/* Does a task's `validation`. A validation window is long enough for every example. */
void sec_examples_validation(const sec_dataset *data, int64_t index, sec_window *window);

#endif
