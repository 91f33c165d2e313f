/* Renumbers a window's symbols, in a time that does not depend on the size of the vocabulary. */
#include "train/state/sparse_window.h"

int sec_sparse_window_open(sec_sparse_window *sparse, const sec_window *original, int64_t symbols, sec_pool *pool) {
    const int64_t inputs = original->steps * original->batch_rows;

    *sparse = (sec_sparse_window){.window = *original, .original = original, .symbols = symbols};
    sparse->window.inputs = SEC_NEW(pool, double, inputs);
    sparse->rows = SEC_NEW(pool, double, inputs);
    sparse->is_listed = SEC_NEW(pool, bool, symbols);
    sparse->position_of = SEC_NEW(pool, int32_t, symbols);
    return pool->failed ? SEC_FAILED : 0;
}

void sec_sparse_window_update(sec_sparse_window *sparse) {
    const sec_window *original = sparse->original;
    const int64_t inputs = original->steps * original->batch_rows;

    int32_t listed = 0;
    for (int64_t n = 0; n < inputs; n++) {
        const int64_t symbol = (int64_t)original->inputs[n];
        if (!sparse->is_listed[symbol]) {
            sparse->is_listed[symbol] = true;
            sparse->position_of[symbol] = listed;
            sparse->rows[listed] = (double)symbol;
            listed++;
        }
        sparse->window.inputs[n] = sparse->position_of[symbol];
    }

    for (int64_t n = 0; n < listed; n++) sparse->is_listed[(int64_t)sparse->rows[n]] = false;

    /* Unused entries name the row after the last, which is no row of the table. */
    for (int64_t n = listed; n < inputs; n++) sparse->rows[n] = (double)sparse->symbols;
}
