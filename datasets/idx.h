/* Reads IDX files, the format of MNIST. */
#ifndef SEC_DATASETS_IDX_H
#define SEC_DATASETS_IDX_H

#include "datasets/task.h"

/* What a file holds. Each kind's value is the rank of its array. */
typedef enum { SEC_IDX_LABELS = 1, SEC_IDX_IMAGES = 3 } sec_idx_kind;

typedef struct {
    int64_t shape[SEC_IDX_IMAGES]; /* [count] for labels, and [count, height, width] for images */
    const uint8_t *values;         /* row-major, in the dataset's pool */
} sec_idx_array;

/* Reads a file that must hold unsigned bytes of that kind, and at least one. */
int sec_idx_read(sec_dataset *data, const char *path, sec_idx_kind kind, sec_idx_array *array);

#endif
