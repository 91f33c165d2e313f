/* Replaces training labels at random, for --label-noise. */
#ifndef SEC_DATASETS_LABEL_NOISE_H
#define SEC_DATASETS_LABEL_NOISE_H

#include "datasets/task.h"

/* Returns `label`, or with the chance `label_noise` a random one of `classes`. `label_id` tells the labels of a dataset
 * apart: one label gets the same answer in every epoch. */
int64_t sec_noisy_label(const sec_data_settings *settings, uint64_t label_id, int64_t label, int64_t classes);

#endif
