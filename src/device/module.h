/* Optional parts that are loaded at run time, so that the command starts without their libraries. */
#ifndef SEC_DEVICE_MODULE_H
#define SEC_DEVICE_MODULE_H

#include "device/backend.h"

/* Looks for a module or a data file in the build tree, then under the prefix that the command is in, then where it was
 * configured to go. */
bool sec_find_installed(const char *file, bool is_module, char *path, size_t size);

/* Sets the function pointer at `function` to a symbol of the module secant-NAME.so, or of `path` if that is set.
 * SEC_ABSENT if there is no such module. */
int sec_module_load(const char *name, const char *path, int dlopen_scope, const char *symbol, void *function);

/* The command fills in its functions, and the GPU module's secant_gpu_link its back ends. */
typedef struct {
    void (*set_message)(const char *format, ...);
    int (*kernel_status)(int code);
    const char *(*plugin_error)(void);
    const sec_backend *cuda, *cudnn;
} sec_gpu_link;

#endif
