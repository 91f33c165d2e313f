/* Loads plug-ins, and checks what they export against this release's ABI. */
#include "device/plugin.h"

#include "core/text.h"

#include <dlfcn.h>
#include <limits.h>

enum {
    MOST_KERNELS = 1 << 16, /* a larger count is taken for garbage */
    MOST_CUDA_PLUGINS = 64, /* in one process; the launch errors of any more are not seen */
    NEWEST_FLAG = SECANT_SURROGATE_GRADIENT,
    KNOWN_FLAGS = 2 * NEWEST_FLAG - 1
};

/* A CUDA plug-in has a runtime of its own, and exports such a function, as secant_cuda_error, to report its errors. */
typedef const char *(*cuda_error_function)(void);

static cuda_error_function cuda_error_functions[MOST_CUDA_PLUGINS];
static int cuda_plugins;

const char *sec_plugin_cuda_error(void) {
    for (int k = 0; k < cuda_plugins; k++) {
        const char *error = cuda_error_functions[k]();
        if (error) return error;
    }
    return NULL;
}

/* Adds a library's secant_cuda_error to the list, if it has one that is not there yet. */
static void register_cuda_error_function(void *library) {
    void *symbol = dlsym(library, "secant_cuda_error");
    if (!symbol) return;

    /* ISO C has no cast from void * to a function pointer. */
    cuda_error_function function;
    memcpy((void *)&function, (void *)&symbol, sizeof function);

    for (int k = 0; k < cuda_plugins; k++)
        if (cuda_error_functions[k] == function) return;
    if (cuda_plugins < MOST_CUDA_PLUGINS) cuda_error_functions[cuda_plugins++] = function;
}

static int open_library(const char *path, sec_binding binding, void **library) {
    /* Given a name with no slash, dlopen would search the system's folders instead of the current one. */
    char name[PATH_MAX + 2];
    SEC_PRINT(name, "%s%s", strchr(path, '/') ? "" : "./", path);

    *library = dlopen(name, (binding == SEC_BIND_LAZILY ? RTLD_LAZY : RTLD_NOW) | RTLD_LOCAL);
    if (*library) return 0;

    /* The loader's message may start with "NAME: ". */
    const char *cause = dlerror();
    if (strncmp(cause, name, strlen(name)) == 0) cause += strlen(name) + strlen(": ");
    return SEC_FAIL("it cannot be loaded: %s", cause);
}

static int check_exports(const secant_plugin_info *plugin) {
    if (!plugin) return SEC_FAIL("the library has no kernels: it lacks SECANT_KERNELS(...)");
    if (plugin->abi > SECANT_ABI)
        return SEC_FAIL("it was built for the newer ABI %u, and this Secant has ABI %d", plugin->abi, SECANT_ABI);
    if (plugin->count == 0) return SEC_FAIL("the library has no kernels: its SECANT_KERNELS(...) is empty");

    const bool is_plausible = plugin->abi > 0 && plugin->kernels && plugin->count <= MOST_KERNELS;
    if (!is_plausible) return SEC_FAIL("its secant_plugin is not one that SECANT_KERNELS(...) made");
    return 0;
}

int sec_plugin_load(const char *path, sec_binding binding, const secant_plugin_info **plugin) {
    void *library;
    SEC_TRY(open_library(path, binding, &library));

    *plugin = dlsym(library, "secant_plugin");
    SEC_TRY(check_exports(*plugin));

    register_cuda_error_function(library);
    return 0;
}

int sec_kernel_copy(secant_kernel *kernel, const void *descriptor, size_t size) {
    *kernel = (secant_kernel){0};
    if (size < offsetof(secant_kernel, user)) return SEC_FAIL("the descriptor is too small for any ABI");
    memcpy(kernel, descriptor, SEC_MIN(size, sizeof *kernel));

    /* A field that this release does not know is harmless only while it is zero. */
    const char *bytes = descriptor;
    for (size_t offset = sizeof *kernel; offset < size; offset++)
        if (bytes[offset] != 0) return SEC_FAIL("the descriptor uses a field of a newer ABI");

    if (kernel->flags > KNOWN_FLAGS) return SEC_FAIL("the descriptor has a flag of a newer ABI");
    return 0;
}
