/* The back ends of this build. */
#ifndef SEC_RUN_COMMON_BACKENDS_H
#define SEC_RUN_COMMON_BACKENDS_H

#include "device/backend.h"

/* Every kind of device that a user can name, then NULL. */
extern const sec_backend *const sec_backends[];

/* Appends "env NAME=VALUE ..." to a replay command, for the environment variables that are set and that change what
 * the back ends compute. */
void sec_append_environment(char *command, size_t size);

#endif
