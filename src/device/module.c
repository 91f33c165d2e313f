#include "device/module.h"

#include "core/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

bool sec_find_installed(const char *file, bool is_module, char *path, size_t size) {
    static const char *const places[][4] = {{"", "", "/../share/secant", SEC_DATA_FOLDER},
                                            {"/.libs", "/cuda", "/../lib/secant", SEC_MODULE_FOLDER}};
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0) *strrchr(folder, '/') = 0;
    for (int k = 0; k < SEC_COUNT(*places); k++) {
        *path = 0;
        sec_append(path, size, "%s%s/%s", k + 1 < SEC_COUNT(*places) ? folder : "", places[is_module][k], file);
        if (access(path, F_OK) == 0) return true;
    }
    return false;
}

int sec_module_load(const char *name, const char *path, int dlopen_scope, const char *symbol, void *function) {
    char found[2 * PATH_MAX], file[64];
    SEC_PRINT(file, "secant-%s.so", name);
    if (!path || !*path) {
        if (!sec_find_installed(file, true, found, sizeof found))
            return SEC_STATUS(SEC_ABSENT, "there is no secant-%s.so", name);
        path = found;
    }
    void *module = dlopen(path, RTLD_NOW | dlopen_scope), *address = module ? dlsym(module, symbol) : NULL;
    if (!address) return SEC_FAIL("cannot load the %s module: %s", name, dlerror());
    memcpy(function, (void *)&address, sizeof address);
    return 0;
}
