/* The back end of `cpu` and `cpu:N`. */
#ifndef SEC_CPU_CPU_H
#define SEC_CPU_CPU_H

#include "device/backend.h"

extern const sec_backend sec_cpu_backend;

/* For the start of a process. */
void sec_cpu_start(void);

/* The instruction-set tiers that this machine can run, best first, then NULL. */
const char *sec_cpu_tier_at(int index);

/* The tier in use: the best one, or the one that SECANT_ISA names. */
int sec_cpu_tier(const char **name);

/* The cores that this process may use. */
int sec_cpu_cores(void);

/* The path of the library that supplies cblas_sgemm. */
const char *sec_cpu_blas(void);

#endif
