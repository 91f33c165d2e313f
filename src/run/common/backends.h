/* The back ends of this build. */
#ifndef SEC_RUN_COMMON_BACKENDS_H
#define SEC_RUN_COMMON_BACKENDS_H

#include "device/backend.h"

/* Ends with NULL. */
extern const sec_backend *const sec_backends[];

/* Appends "env NAME=VALUE ..." for the variables that are set and change what back ends compute, for a replay. */
void sec_append_environment(char *command, size_t size);

#endif
