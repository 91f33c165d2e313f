/* The BLAS that configure chose: its CBLAS interface, and what differs from one BLAS to another. */
#ifndef SEC_CPU_BLAS_H
#define SEC_CPU_BLAS_H

#include "config.h"

#include <stdbool.h>

#if defined(SEC_BLAS_MKL)
#include <mkl_cblas.h>
#else
#include <cblas.h>
#endif

/* Keeps the BLAS from using threads of its own, since each of our threads calls it. */
void sec_blas_make_serial(void);

/* Announces further threads that will call the BLAS. Fails if a memory cap leaves no room for its buffers, for which
 * it would otherwise wait for ever. */
int sec_blas_add_threads(int threads);

void sec_blas_remove_threads(int threads);

/* Tells whether the BLAS has kernels as wide as the named instruction-set tier's. The answer rests on names, never on
 * timing, so that a run repeats bit for bit. */
bool sec_blas_suits_tier(const char *tier_name);

#endif
