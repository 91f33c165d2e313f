/* Allocates and clears windows. */
#include "datasets/window.h"

#include <string.h>

int sec_window_open(sec_window *window, const sec_data_form *form, int64_t steps, int64_t batch_rows, sec_pool *pool) {
    const int64_t positions = steps * batch_rows;
    *window = (sec_window){
        .steps = steps,
        .batch_rows = batch_rows,
        .inputs = SEC_NEW(pool, double, positions *sec_input_width(form)),
        .targets = SEC_NEW(pool, double, positions *sec_target_width(form)),
        .mask = SEC_NEW(pool, double, positions),
        .lengths = SEC_NEW(pool, double, batch_rows),
        .starts_sequence = SEC_NEW(pool, bool, batch_rows),
        .ends_sequence = SEC_NEW(pool, bool, batch_rows),
    };
    return pool->failed ? SEC_FAILED : 0;
}

void sec_window_clear(sec_window *window, const sec_data_form *form) {
    const size_t positions = (size_t)(window->steps * window->batch_rows);
    memset(window->inputs, 0, positions * (size_t)sec_input_width(form) * sizeof(double));
    memset(window->targets, 0, positions * (size_t)sec_target_width(form) * sizeof(double));
    memset(window->mask, 0, positions * sizeof(double));
}
