/* The heat map of an entry's failure. */
#ifndef SEC_RUN_NIGHTLY_HEAT_MAP_H
#define SEC_RUN_NIGHTLY_HEAT_MAP_H

#include "core/option.h"

#include <jansson.h>

/* Returns a new heat map for a result that failed, or NULL if the files that it names do not tell where. `command` is
 * what gave the result, starting with the program, and `folder` is where that ran. */
json_t *sec_heat_map(const json_t *result, const sec_words *command, const char *folder);

#endif
