/* Finds the files that are installed with the command, and loads those that are modules. */
#include "device/module.h"

#include "core/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

/* Where one kind of file is looked for, in order. */
typedef struct {
    const char *near_command[5]; /* relative to the command's folder; ends with NULL */
    const char *configured;      /* absolute */
} search_path;

static const search_path data_folders = {
    .near_command = {"", "/../share/secant"},
    .configured = SEC_DATA_FOLDER,
};

static const search_path module_folders = {
    .near_command = {"/.libs", "/cuda", "/../lib/secant", ""},
    .configured = SEC_MODULE_FOLDER,
};

/* Gives the path of a file in a folder and a subfolder, and returns whether it exists. */
static bool exists_in(const char *folder, const char *subfolder, const char *file, char *path, size_t size) {
    path[0] = 0;
    sec_append(path, size, "%s%s/%s", folder, subfolder, file);
    return access(path, F_OK) == 0;
}

bool sec_find_installed(const char *file, bool is_module, char *path, size_t size) {
    char command_folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", command_folder, sizeof command_folder - 1) > 0) {
        char *last_slash = strrchr(command_folder, '/');
        *last_slash = 0;
    }

    const search_path *folders = is_module ? &module_folders : &data_folders;
    for (int k = 0; folders->near_command[k]; k++)
        if (exists_in(command_folder, folders->near_command[k], file, path, size)) return true;
    return exists_in(folders->configured, "", file, path, size);
}

int sec_module_load(const char *name, const char *path, int dlopen_scope, const char *symbol, void *function) {
    char installed[2 * PATH_MAX];
    if (!path || !*path) {
        char file[64];
        SEC_PRINT(file, "secant-%s.so", name);
        if (!sec_find_installed(file, true, installed, sizeof installed))
            return SEC_STATUS(SEC_ABSENT, "there is no secant-%s.so", name);
        path = installed;
    }

    void *module = dlopen(path, RTLD_NOW | dlopen_scope);
    void *address = module ? dlsym(module, symbol) : NULL;
    if (!address) return SEC_FAIL("cannot load the %s module: %s", name, dlerror());

    /* ISO C has no cast from void * to a function pointer. */
    memcpy(function, (void *)&address, sizeof address);
    return 0;
}
