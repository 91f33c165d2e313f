/* Validates the commands in a suite. That is done here, since only this folder knows their flags. */
#ifndef SEC_CLI_SUITE_COMMANDS_H
#define SEC_CLI_SUITE_COMMANDS_H

#include "cli/command.h"
#include "run/nightly/suite.h"

/* Returns the validator for a list of commands, which ends with NULL. It also takes pytest. */
sec_command_validator sec_validator_for(const sec_command *const *commands);

#endif
