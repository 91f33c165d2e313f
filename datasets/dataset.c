/* Passes each call on a dataset to its task. */
#include "datasets/dataset.h"

#include <stdlib.h>

static const sec_task *task_of(const sec_dataset *data) {
    return sec_tasks[data->settings.task];
}

int sec_dataset_open(sec_dataset *data, const sec_data_settings *settings) {
    const sec_task *task = sec_tasks[settings->task];
    *data = (sec_dataset){.settings = *settings, .form = task->form};
    return task->open(data);
}

void sec_dataset_close(sec_dataset *data) {
    free((void *)data->paths);
    sec_pool_free(&data->pool);
}

void sec_dataset_next(sec_dataset *data, sec_window *window) {
    sec_window_clear(window, &data->form);
    task_of(data)->next(data, window);
}

void sec_dataset_record_loss(sec_dataset *data, double loss) {
    const sec_task *task = task_of(data);
    if (task->record_loss) task->record_loss(data, loss);
}

void sec_dataset_validation(const sec_dataset *data, int64_t index, sec_window *window) {
    sec_window_clear(window, &data->form);
    task_of(data)->validation(data, index, window);
}
