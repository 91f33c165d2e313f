/* Loadable modules: optional parts that are loaded at run time, so that the command starts without their libraries. */
#ifndef SEC_DEVICE_MODULE_H
#define SEC_DEVICE_MODULE_H

#include "device/backend.h"

/* Gives the path of a module or a data file, and returns whether it was found. It looks in the build tree, then under
 * the prefix that the command is in, then where the file was configured to be installed. */
bool sec_find_installed(const char *file, bool is_module, char *path, size_t size);

/* Loads the module secant-NAME.so, or `path` if that is set, and sets the function pointer at `function` to its
 * `symbol`. `dlopen_scope` is RTLD_LOCAL or RTLD_GLOBAL. Returns SEC_ABSENT if the module is not installed. */
int sec_module_load(const char *name, const char *path, int dlopen_scope, const char *symbol, void *function);

/* What the command and the GPU module exchange through the module's function secant_gpu_link. */
typedef struct {
    /* The command sets these, since the module cannot link against its hidden symbols. */
    void (*set_message)(const char *format, ...);
    int (*kernel_status)(int code);
    const char *(*plugin_error)(void);

    /* The module sets these. */
    const sec_backend *cuda;
    const sec_backend *cudnn;
} sec_gpu_link;

#endif
