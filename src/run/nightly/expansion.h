/* Turns a section of a suite into the entries that run: one for each of its files, devices and dtypes. */
#ifndef SEC_RUN_NIGHTLY_EXPANSION_H
#define SEC_RUN_NIGHTLY_EXPANSION_H

#include "run/nightly/suite.h"

/* Appends the entries of a section to the suite, with their variables replaced and their commands validated. A variable
 * that is not set, or a glob of `files` that matches nothing, becomes an entry's `problem`. */
int sec_expand_section(sec_suite *suite, const sec_suite_entry *section, sec_command_validator validate);

#endif
