/* Serves the data of any task as windows. Including this gives all that the trainer needs. */
#ifndef SEC_DATASETS_DATASET_H
#define SEC_DATASETS_DATASET_H

#include "datasets/task.h"
#include "datasets/task_table.h"
#include "datasets/window.h"

/* Reads or prepares the data that the settings name. The dataset must be closed even if this fails. */
int sec_dataset_open(sec_dataset *data, const sec_data_settings *settings);

/* Releases a dataset. It may be one that is all zero. */
void sec_dataset_close(sec_dataset *data);

/* Fills in the next training window, which has `unroll` time steps and `batch` batch rows. */
void sec_dataset_next(sec_dataset *data, sec_window *window);

/* Tells a task that has a curriculum the loss of one training window, in nats per target. Other tasks ignore it. */
void sec_dataset_record_loss(sec_dataset *data, double loss);

/* Fills in a validation window. The `valid_windows` of them, taken in order, score every validation target once. */
void sec_dataset_validation(const sec_dataset *data, int64_t index, sec_window *window);

#endif
