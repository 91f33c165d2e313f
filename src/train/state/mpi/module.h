/* The loadable module secant-mpi, which is the only code that links MPI. */
#ifndef SEC_TRAIN_STATE_MPI_MODULE_H
#define SEC_TRAIN_STATE_MPI_MODULE_H

#include "train/state/ranks.h"

/* Starts MPI and fills in `ranks`. Returns 0 on success. It is the one symbol that the module exports. */
__attribute__((visibility("default"))) int secant_mpi_join(sec_ranks *ranks);

#endif
