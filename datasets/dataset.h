/* Training data, served as windows of time steps over parallel lanes. A new task is one file, and one row in
 * dataset.c. */
#ifndef SEC_DATASETS_DATASET_H
#define SEC_DATASETS_DATASET_H

#include "core/pool.h"

typedef struct {
    int task;
    const char *data, *valid;
    int64_t batch, unroll, seed, bits;
    double label_noise;
} sec_data_settings;

/* What a task asks of a model. */
typedef struct {
    int64_t symbols, inputs; /* a step reads one of so many symbols, or else so many numbers */
    int64_t classes;
    bool is_binary;    /* the classes are separate bits */
    bool has_lengths;  /* a lane may end inside a window */
    bool is_flat;      /* there is no time, and the model is feed-forward */
    bool is_streaming; /* any step may have a target, not only a sequence's last */
} sec_data_form;

/* Row t * lanes + b is step t of lane b. Whole numbers are held as doubles too. */
typedef struct {
    int64_t steps, lanes;
    double *inputs;  /* for each row a symbol, or its numbers */
    double *targets; /* for each row a class, or its bits; a sequence's class stands in all its rows */
    double *mask;    /* 1 in the rows whose target counts */
    double *lengths; /* for each lane, the steps that are not padding */
    bool *fresh;     /* for each lane: a sequence starts here, from a state of zero */
    bool *ends;      /* and: no later loss depends on the state after this window */
} sec_window;

static inline int64_t sec_input_width(const sec_data_form *form) { return form->symbols ? 1 : form->inputs; }
static inline int64_t sec_target_width(const sec_data_form *form) { return form->is_binary ? form->classes : 1; }

typedef struct sec_dataset {
    sec_data_settings settings;
    sec_data_form form;
    uint8_t *vocabulary; /* the byte of each symbol, or its word and a line break */
    int64_t vocabulary_size;
    const char **paths; /* of the files that were read */
    int64_t files;
    const char *classes;    /* for people, where the data named them; or NULL */
    uint64_t fingerprint;   /* of all that was read */
    int64_t *state, states; /* all that decides which windows come next */
    int64_t valid_steps, valid_lanes, valid_windows;
    const int64_t *solved; /* of a curriculum: the length, and the repeats */
    void *own;
    sec_pool pool;
} sec_dataset;

typedef struct {
    sec_data_form form; /* with no sizes */
    int (*open)(sec_dataset *data);
    /* These fill in a window that is all zero. */
    void (*next)(sec_dataset *data, sec_window *window);
    void (*validation)(const sec_dataset *data, int64_t index, sec_window *window);
    void (*hear)(sec_dataset *data, double loss); /* may be NULL */
} sec_task;

enum { SEC_TEXT_TASK, SEC_COPY, SEC_REPEAT_COPY, SEC_ROWS, SEC_IMAGES, SEC_SENTIMENT };
extern const char *const sec_task_names[];
extern const sec_task *const sec_tasks[];
extern const sec_task sec_text_task, sec_copy_task, sec_rows_task, sec_images_task, sec_sentiment_task;

/* A dataset is closed even if opening it failed. */
int sec_dataset_open(sec_dataset *data, const sec_data_settings *settings);
void sec_dataset_close(sec_dataset *data);

int sec_window_open(sec_window *window, const sec_data_form *form, int64_t steps, int64_t lanes, sec_pool *pool);

/* The next training window, of `unroll` by `batch`. */
void sec_dataset_next(sec_dataset *data, sec_window *window);

/* Tells a curriculum the loss of one window, in nats a target. */
void sec_dataset_hear(sec_dataset *data, double loss);

/* The validation windows, taken in order, score every validation target once. */
void sec_dataset_validation(const sec_dataset *data, int64_t index, sec_window *window);

/* For tasks: a whole file, gzipped or not, with a zero after it. It counts towards the fingerprint. */
int sec_dataset_slurp(sec_dataset *data, const char *path, uint8_t **bytes, int64_t *size);

/* For tasks: a training label, or with the chance `label_noise` a random one. The same `place` gives the same answer.
 */
int64_t sec_dataset_noisy(const sec_dataset *data, uint64_t place, int64_t label, int64_t classes);

#endif
