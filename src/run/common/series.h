/* The names of a series of checkpoints come from a pattern, in which "%d" or a form like "%06d" stands for the step. */
#ifndef SEC_RUN_COMMON_SERIES_H
#define SEC_RUN_COMMON_SERIES_H

#include "core/pool.h"

/* Whether a pattern has a place for the step. If not, it names one file. */
bool sec_is_series(const char *pattern);

/* Gives the path of the checkpoint for a step. */
void sec_series_name(const char *pattern, int64_t step, char *path, size_t size);

/* Returns the pattern for the checkpoints of a run that resumes from `path`, which holds `step` and was written with
 * `pattern`; that may be NULL. If `path` still has its name in the series, the series goes on where the file now lies.
 * Otherwise the result is `path` itself. Returns NULL if memory has run out. */
const char *sec_resumed_series(const char *pattern, const char *path, int64_t step, sec_pool *pool);

#endif
