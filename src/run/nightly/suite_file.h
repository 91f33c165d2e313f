/* Reading a suite from its file. */
#ifndef SEC_RUN_NIGHTLY_SUITE_FILE_H
#define SEC_RUN_NIGHTLY_SUITE_FILE_H

#include "run/nightly/suite.h"

/* Reads a suite's file, and validates every command that it would run. A message names the file, the line and the
 * cause. A suite must be closed even if opening it failed. */
int sec_suite_open(sec_suite *suite, const char *path, sec_command_validator validate);

/* Like sec_suite_open, for a text that is already in memory. The suite points into the text, which is edited. */
int sec_suite_parse(sec_suite *suite, char *text, sec_command_validator validate);

#endif
