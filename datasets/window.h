/* A window: the data of one training or validation step, which is some time steps of each row of a batch. */
#ifndef SEC_DATASETS_WINDOW_H
#define SEC_DATASETS_WINDOW_H

#include "core/pool.h"

/* What a task asks of a model. */
typedef struct {
    int64_t symbols; /* a step reads one of this many symbols; or 0, if it reads numbers */
    int64_t inputs;  /* the numbers that a step reads, if it reads no symbol */
    int64_t classes;
    bool is_binary;      /* the classes are separate bits, of which any may be set */
    bool has_lengths;    /* the sequence in a batch row may end inside a window */
    bool is_feedforward; /* there is no time, and the model is feed-forward */
    bool is_streaming;   /* any step may have a target, not only the last of a sequence */
} sec_data_form;

/* T is the number of time steps, and B that of batch rows. Symbols, classes and lengths are held as doubles too. */
typedef struct {
    int64_t steps;      /* T */
    int64_t batch_rows; /* B */
    double *inputs;     /* [T, B, sec_input_width]: a symbol, or numbers */
    double *targets; /* [T, B, sec_target_width]: a class, or bits; the class of a sequence stands at all its steps */
    double *mask;    /* [T, B]: 1 where the target counts, and 0 elsewhere */
    double *lengths; /* [B]: the steps that are not padding */
    bool *starts_sequence; /* [B]: a sequence starts with this window, from a state of zero */
    bool *ends_sequence;   /* [B]: no later loss depends on the state after this window */
} sec_window;

/* Returns the number of input values at one step of one batch row. */
static inline int64_t sec_input_width(const sec_data_form *form) {
    return form->symbols ? 1 : form->inputs;
}

/* Returns the number of target values at one step of one batch row. */
static inline int64_t sec_target_width(const sec_data_form *form) {
    return form->is_binary ? form->classes : 1;
}

/* Allocates the arrays of a window in a pool, all zero. */
int sec_window_open(sec_window *window, const sec_data_form *form, int64_t steps, int64_t batch_rows, sec_pool *pool);

/* Sets a window's inputs, targets and mask to zero. */
void sec_window_clear(sec_window *window, const sec_data_form *form);

#endif
