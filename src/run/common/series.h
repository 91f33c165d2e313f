/* The names of a run's checkpoints: a pattern in which "%d" or "%06d" stands for the step. */
#ifndef SEC_RUN_COMMON_SERIES_H
#define SEC_RUN_COMMON_SERIES_H

#include "core/pool.h"

bool sec_is_series(const char *pattern);
void sec_series_name(const char *pattern, int64_t step, char *path, size_t size);

/* If `path` is the file of a series for this step, that series' pattern where the file now lies; or else `path`. */
const char *sec_series_of(const char *pattern, const char *path, int64_t step, sec_pool *pool);

#endif
