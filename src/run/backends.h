/* The back ends of this build. */
#ifndef SEC_RUN_BACKENDS_H
#define SEC_RUN_BACKENDS_H

#include "device/backend.h"

/* Ends with NULL. */
extern const sec_backend *const sec_backends[];

#endif
