#include "device/module.h"

#include "core/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

static bool find(const char *name, char *path, size_t size) {
    static const char *const places[] = {"/.libs", "/cuda", "/../lib/secant"};
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0) *strrchr(folder, '/') = 0;
    for (int k = 0; k <= SEC_COUNT(places); k++) {
        const bool is_near = k < SEC_COUNT(places);
        *path = 0;
        sec_append(path, size, "%s%s/secant-%s.so", is_near ? folder : SEC_MODULE_FOLDER, is_near ? places[k] : "",
                   name);
        if (access(path, F_OK) == 0) return true;
    }
    return false;
}

int sec_module_load(const char *name, const char *path, int dlopen_scope, const char *symbol, void *function) {
    char found[2 * PATH_MAX];
    if (!path || !*path) {
        if (!find(name, found, sizeof found)) return SEC_STATUS(SEC_ABSENT, "there is no secant-%s.so", name);
        path = found;
    }
    void *module = dlopen(path, RTLD_NOW | dlopen_scope), *address = module ? dlsym(module, symbol) : NULL;
    if (!address) return SEC_FAIL("cannot load the %s module: %s", name, dlerror());
    memcpy(function, (void *)&address, sizeof address);
    return 0;
}
