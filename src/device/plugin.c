#include "device/plugin.h"

#include "core/text.h"

#include <dlfcn.h>
#include <limits.h>

enum { MOST_KERNELS = 1 << 16, MOST_WITH_CUDA = 64 };

static const char *(*cuda_error[MOST_WITH_CUDA])(void);
static int with_cuda;

const char *sec_plugin_cuda_error(void) {
    const char *error = NULL;
    for (int k = 0; k < with_cuda && !error; k++) error = cuda_error[k]();
    return error;
}

static void note_cuda(void *library) {
    void *symbol = dlsym(library, "secant_cuda_error");
    for (int k = 0; k < with_cuda; k++)
        if (memcmp((void *)&cuda_error[k], (void *)&symbol, sizeof symbol) == 0) return;
    if (symbol && with_cuda < MOST_WITH_CUDA) memcpy((void *)&cuda_error[with_cuda++], (void *)&symbol, sizeof symbol);
}

int sec_plugin_load(const char *path, const secant_plugin_info **plugin) {
    char name[PATH_MAX + 2];
    SEC_PRINT(name, "%s%s", strchr(path, '/') ? "" : "./", path);
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *error = dlerror();
        const size_t length = strlen(name);
        return SEC_FAIL("it cannot be loaded: %s", strncmp(error, name, length) == 0 ? error + length + 2 : error);
    }
    const secant_plugin_info *info = *plugin = dlsym(library, "secant_plugin");
    if (!info) return SEC_FAIL("the library has no kernels: it lacks SECANT_KERNELS(...)");
    if (info->abi > SECANT_ABI)
        return SEC_FAIL("it was built for the newer ABI %u, and this Secant has ABI %d", info->abi, SECANT_ABI);
    if (!info->count) return SEC_FAIL("the library has no kernels: its SECANT_KERNELS(...) is empty");
    if (!info->abi || !info->kernels || info->count > MOST_KERNELS)
        return SEC_FAIL("its secant_plugin is not one that SECANT_KERNELS(...) made");
    note_cuda(library);
    return 0;
}

int sec_kernel_copy(secant_kernel *kernel, const void *descriptor, size_t size) {
    *kernel = (secant_kernel){0};
    if (size < offsetof(secant_kernel, user)) return SEC_FAIL("the descriptor is too small for any ABI");
    memcpy(kernel, descriptor, SEC_MIN(size, sizeof *kernel));
    for (size_t at = sizeof *kernel; at < size; at++)
        if (((const char *)descriptor)[at]) return SEC_FAIL("the descriptor uses a field of a newer ABI");
    if (kernel->flags >= 2 * SECANT_TF32) return SEC_FAIL("the descriptor has a flag of a newer ABI");
    return 0;
}
