/* The back ends of this build. */
#ifndef SEC_RUN_COMMON_BACKENDS_H
#define SEC_RUN_COMMON_BACKENDS_H

#include "device/backend.h"

/* Every kind of device that a user can name, then NULL. */
extern const sec_backend *const sec_backends[];

/* What a CUDA plug-in has to be built for. It is all zeros for a device that is no GPU, or is absent. */
typedef struct {
    int architecture;
    const struct sec_emulator *emulator;
} sec_gpu_kind;

/* Opens a device to find that out. With no name it is the GPU that a CUDA plug-in would get. */
sec_gpu_kind sec_gpu_kind_of(const char *device_name);

/* Appends "env NAME=VALUE ..." to a replay command, for the environment variables that are set and that change what
 * the back ends compute. */
void sec_append_environment(char *command, size_t size);

#endif
