/* What is known of a suite's entries before any of them runs: which are wanted, and which lack a file. */
#ifndef SEC_RUN_NIGHTLY_SELECTION_H
#define SEC_RUN_NIGHTLY_SELECTION_H

#include "run/nightly/suite.h"

/* Leaves a suite only the entries that match one of the globs, and those that they come after. Fails if a glob matches
 * none. With no globs, all stay. */
int sec_select_entries(sec_suite *suite, const sec_words *globs);

/* Calls `warn` with a line for each file that an entry needs, that is missing, and that the run will not make. */
void sec_find_missing_files(sec_suite *suite, void (*warn)(const char *line));

#endif
