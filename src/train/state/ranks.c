#include "train/state/ranks.h"

#include "core/text.h"
#include "device/module.h"

#include <dlfcn.h>
#include <stdlib.h>

static int64_t launched_size(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"};
    int64_t size;
    for (int k = 0; k < SEC_COUNT(variables); k++) {
        const char *text = getenv(variables[k]);
        if (text && sec_parse_integer(text, &size)) return size;
    }
    return getenv("PMIX_RANK") ? 2 : 1;
}

int sec_ranks_join(sec_ranks *ranks) {
    int (*join)(sec_ranks *);
    *ranks = (sec_ranks){.size = 1};
    if (launched_size() < 2) return 0;
    const int status = sec_module_load("mpi", NULL, RTLD_GLOBAL, "secant_mpi_join", &join);
    if (status == SEC_ABSENT) return SEC_FAIL("this was started as an MPI job, but Secant was built without MPI");
    return status ? status : join(ranks) ? SEC_FAIL("MPI did not start") : 0;
}
