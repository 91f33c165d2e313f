/* The CBLAS that configure chose. */
#ifndef SEC_CPU_BLAS_H
#define SEC_CPU_BLAS_H

#include "config.h"

#if defined(SEC_BLAS_MKL)
#include <mkl_cblas.h>
#else
#include <cblas.h>
#endif

#endif
