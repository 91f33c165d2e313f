/* What a task implements, and the dataset that it fills in. A new task is one file or folder, a name in the enum below,
 * and one row in task_table.c. */
#ifndef SEC_DATASETS_TASK_H
#define SEC_DATASETS_TASK_H

#include "datasets/window.h"

enum { SEC_TEXT_TASK, SEC_COPY_TASK, SEC_REPEAT_COPY_TASK, SEC_ROWS_TASK, SEC_IMAGES_TASK, SEC_SENTIMENT_TASK };

/* The flags of `secant train` that decide the data. */
typedef struct {
    int task;                /* from the enum above */
    const char *data;        /* where the training data is; or NULL */
    const char *valid;       /* where the validation data is; or NULL */
    const char *text_column; /* of a table, by its heading or its number; or NULL */
    const char *label_column;
    int64_t batch;  /* the batch rows of a training window */
    int64_t unroll; /* its time steps */
    int64_t seed;
    int64_t bits;       /* the width of the vectors in the copy tasks */
    double label_noise; /* the chance that a training label is replaced by a random one */
} sec_data_settings;

/* The places in a dataset's `solved`. */
enum { SEC_SOLVED_LENGTH, SEC_SOLVED_REPEATS, SEC_SOLVED_COUNT };

typedef struct sec_dataset {
    sec_data_settings settings;
    sec_data_form form;
    uint8_t *vocabulary;     /* for each symbol its byte, or its word and a line break; or NULL */
    int64_t vocabulary_size; /* in bytes */
    const char *classes;     /* the names and sizes of the classes, for people; NULL unless the data names them */
    const char *columns;     /* which columns of a table were read, for people; or NULL */

    const char **paths;   /* of the files that were read */
    int64_t files;        /* their number */
    uint64_t fingerprint; /* a hash of all their bytes */

    /* All that decides which training windows come next. Checkpoints store it, so a task must survive any values in it.
     * A copy of the dataset with its own copy of the state can read ahead without moving the original. */
    int64_t *state;
    int64_t states;        /* the number of those values */
    const int64_t *solved; /* the size of the episodes that a curriculum last saw solved; NULL if there is none */

    /* The size of a validation window, and their number. */
    int64_t valid_steps;
    int64_t valid_batch_rows;
    int64_t valid_windows;

    void *task_data; /* whatever else the task keeps */
    sec_pool pool;
} sec_dataset;

typedef struct {
    sec_data_form form; /* without the sizes, which depend on the data */

    /* Reads or prepares the data, and fills in the rest of the dataset. */
    int (*open)(sec_dataset *data);

    /* Fills in the next training window, whose inputs, targets and mask are zero, and moves the state on. */
    void (*next)(sec_dataset *data, sec_window *window);

    /* Fills in the validation window of that index in the same way. */
    void (*validation)(const sec_dataset *data, int64_t index, sec_window *window);

    /* Takes the loss of a training window, for a curriculum. It may be NULL. */
    void (*record_loss)(sec_dataset *data, double loss);
} sec_task;

#endif
