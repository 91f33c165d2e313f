/* With a sparse embedding, a step sees only a small table of the embedding's rows: those of the symbols in its window.
 * This lists those rows, and renumbers the window's symbols to match. */
#ifndef SEC_TRAIN_STATE_SPARSE_WINDOW_H
#define SEC_TRAIN_STATE_SPARSE_WINDOW_H

#include "datasets/dataset.h"

/* N is the number of inputs in a window: its time steps times its batch rows. */
typedef struct {
    sec_window window; /* the original, except that each input is a position in `rows` */
    double *rows;      /* [N]: the distinct symbols in order of appearance, padded with the number of all symbols */

    const sec_window *original;
    int64_t symbols;
    bool *is_listed;      /* [symbols]: whether it is in `rows` so far; all false between calls */
    int32_t *position_of; /* [symbols]: its position in `rows`, if it is listed */
} sec_sparse_window;

/* Allocates the arrays in a pool. `original` must be open, and must stay at its address. */
int sec_sparse_window_open(sec_sparse_window *sparse, const sec_window *original, int64_t symbols, sec_pool *pool);

/* Fills in `rows` and `window` from the inputs that the original window has now. */
void sec_sparse_window_update(sec_sparse_window *sparse);

#endif
