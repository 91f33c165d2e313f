/* Training data, served as windows of time steps over parallel lanes. A new task is one file, and one row in
 * dataset.c. */
#ifndef SEC_DATASETS_DATASET_H
#define SEC_DATASETS_DATASET_H

#include "core/pool.h"

typedef struct {
    int task;
    const char *data, *valid;
    int64_t batch, unroll, seed;
} sec_data_settings;

/* Each array is [steps, lanes], except `fresh`. */
typedef struct {
    int64_t steps, lanes;
    int32_t *ids, *targets;
    double *mask;
    bool *fresh; /* [lanes]: a new sequence starts here, from a state of zero */
} sec_window;

typedef struct sec_dataset {
    sec_data_settings settings;
    int64_t symbols, classes;
    uint8_t vocabulary[256]; /* the byte of each symbol */
    uint64_t fingerprint;    /* of all that was read */
    int64_t *state, states;  /* all that decides which windows come next */
    int64_t valid_steps, valid_lanes, valid_windows;
    void *own;
    sec_pool pool;
} sec_dataset;

typedef struct {
    int (*open)(sec_dataset *data);
    void (*next)(sec_dataset *data, sec_window *window);
    void (*validation)(const sec_dataset *data, int64_t index, sec_window *window);
} sec_task;

extern const char *const sec_task_names[];
extern const sec_task sec_text_task;

/* A dataset is closed even if opening it failed. */
int sec_dataset_open(sec_dataset *data, const sec_data_settings *settings);
void sec_dataset_close(sec_dataset *data);

int sec_window_open(sec_window *window, int64_t steps, int64_t lanes, sec_pool *pool);

/* The next training window, of `unroll` by `batch`. */
void sec_dataset_next(sec_dataset *data, sec_window *window);

/* The validation windows, taken in order, score every validation target once. */
void sec_dataset_validation(const sec_dataset *data, int64_t index, sec_window *window);

/* For tasks: a whole file, gzipped or not, with a zero after it. It counts towards the fingerprint. */
int sec_dataset_slurp(sec_dataset *data, const char *path, uint8_t **bytes, int64_t *size);

#endif
