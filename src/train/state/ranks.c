/* Finds out whether this process is part of an MPI job, and if so loads the MPI module. */
#include "train/state/ranks.h"

#include "core/text.h"
#include "device/module.h"

#include <dlfcn.h>
#include <stdlib.h>

/* Returns whether a launcher started this process as one of several ranks. Launchers say so in the environment. */
static bool is_in_mpi_job(void) {
    static const char *const size_variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"};
    for (int k = 0; k < SEC_COUNT(size_variables); k++) {
        const char *text = getenv(size_variables[k]);
        int64_t size;
        if (text && sec_parse_integer(text, &size)) return size > 1;
    }

    /* PMIx gives the rank, but not the size. */
    return getenv("PMIX_RANK") != NULL;
}

int sec_ranks_join(sec_ranks *ranks) {
    *ranks = (sec_ranks){.size = 1};
    if (!is_in_mpi_job()) return 0;

    int (*join)(sec_ranks *);
    const int status = sec_module_load("mpi", NULL, RTLD_GLOBAL, "secant_mpi_join", &join);
    if (status == SEC_ABSENT) return SEC_FAIL("this was started as an MPI job, but Secant was built without MPI");
    if (status) return status;

    if (join(ranks) != 0) return SEC_FAIL("MPI did not start");
    return 0;
}

int sec_ranks_sum(const sec_ranks *ranks, void *data, secant_dtype dtype, int64_t count) {
    if (ranks->size <= 1) return 0;
    if (ranks->sum(data, dtype, count) != 0) return SEC_FAIL("an MPI sum failed, so a rank has likely died");
    return 0;
}
