/* From the words of a command line to a command's settings, and from its tables of flags to its help. */
#ifndef SEC_CLI_FLAGS_H
#define SEC_CLI_FLAGS_H

#include "cli/command.h"

/* Returns the format that a command line asks for. It looks at no other flag, so that even a mistake in one of those
 * can be reported in that format. */
sec_report_format sec_find_format(int count, char *const *words);

/* Parses the words after a command's name into the settings, operands and common flags of an invocation. They are
 * allocated in the pool of its report. */
int sec_parse_flags(const sec_command *command, int count, char *const *words, sec_invocation *invocation);

/* Prints a command's help. `defaults` are its settings before any flag. */
void sec_print_help(const sec_command *command, const void *defaults);

#endif
