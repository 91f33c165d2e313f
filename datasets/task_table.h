/* The tasks that `secant train` knows, indexed by the enum of datasets/task.h. */
#ifndef SEC_DATASETS_TASK_TABLE_H
#define SEC_DATASETS_TASK_TABLE_H

#include "datasets/task.h"

/* The names that --task takes, and then NULL. */
extern const char *const sec_task_names[];

/* What implements each task. */
extern const sec_task *const sec_tasks[];

#endif
