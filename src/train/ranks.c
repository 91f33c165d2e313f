#include "train/ranks.h"

#include "core/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static int64_t launched_size(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"};
    int64_t size;
    for (int k = 0; k < SEC_COUNT(variables); k++) {
        const char *text = getenv(variables[k]);
        if (text && sec_parse_integer(text, &size)) return size;
    }
    return getenv("PMIX_RANK") ? 2 : 1;
}

/* The module lies in the build tree, or under the prefix that the command is in, or where it was configured to. */
int sec_ranks_join(sec_ranks *ranks) {
    static const char *const places[] = {"/.libs", "/../lib/secant", SEC_MODULE_FOLDER};
    char folder[PATH_MAX] = "", path[2 * PATH_MAX];
    *ranks = (sec_ranks){.size = 1};
    if (launched_size() < 2) return 0;
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0) *strrchr(folder, '/') = 0;
    for (int k = 0; k < SEC_COUNT(places); k++) {
        SEC_PRINT(path, "%s%s/secant-mpi.so", k < 2 ? folder : "", places[k]);
        if (access(path, F_OK)) continue;
        void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL), *symbol = module ? dlsym(module, "secant_mpi_join") : NULL;
        int (*join)(sec_ranks *);
        if (!symbol) return SEC_FAIL("cannot load MPI: %s", dlerror());
        memcpy((void *)&join, (void *)&symbol, sizeof join);
        return join(ranks) ? SEC_FAIL("MPI did not start") : 0;
    }
    return SEC_FAIL("this was started as an MPI job, but Secant was built without MPI");
}
