/* The back end of the devices `cpu` and `cpu:N`, which run the tuned kernels. */
#ifndef SEC_CPU_CPU_H
#define SEC_CPU_CPU_H

#include "device/backend.h"

extern const sec_backend sec_cpu_backend;

/* Keeps the BLAS from starting threads of its own. Call it as the process starts. */
void sec_cpu_start(void);

/* Returns the name of an instruction-set tier that this machine can run, best first, or NULL past the last. */
const char *sec_cpu_tier_at(int index);

/* Gives the name of the tier in use: the one that SECANT_ISA names, or else the best. Fails if this machine cannot run
 * the one that is named. */
int sec_cpu_tier(const char **name);

/* Returns the number of cores that this process may use. */
int sec_cpu_cores(void);

/* Returns the path of the library that supplies cblas_sgemm. */
const char *sec_cpu_blas(void);

#endif
