/* Reads the files of a task. */
#ifndef SEC_DATASETS_DATA_FILE_H
#define SEC_DATASETS_DATA_FILE_H

#include "datasets/task.h"

/* Reads a whole file, gzipped or not, into the dataset's pool, with a zero after it. The file is added to the dataset's
 * `paths` and `fingerprint`. */
int sec_read_data_file(sec_dataset *data, const char *path, uint8_t **bytes, int64_t *size);

#endif
