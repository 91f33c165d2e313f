/* What differs from one BLAS to another. The GPU bundle compiles this file again, with SEC_BLAS_GSL. */
#include "cpu/blas.h"

#include <stdint.h>
#include <string.h>

#if defined(SEC_BLAS_GSL)

/* GSL's CBLAS has no threads. */
static void use_one_thread(void) {}

/* It has no SIMD kernels either. */
bool sec_blas_suits_tier(const char *tier_name) {
    (void)tier_name;
    return false;
}

#elif defined(SEC_BLAS_MKL) || defined(SEC_BLAS_BLIS)

static void use_one_thread(void) {
#if defined(SEC_BLAS_MKL)
    extern void MKL_Set_Num_Threads(int);
    MKL_Set_Num_Threads(1);
#else
    extern void bli_thread_set_num_threads(int64_t);
    bli_thread_set_num_threads(1);
#endif
}

bool sec_blas_suits_tier(const char *tier_name) {
    (void)tier_name;
    return true;
}

#else

static void use_one_thread(void) {
    openblas_set_num_threads(1);
}

/* OpenBLAS falls back to narrower kernels on a processor that it does not know. */
bool sec_blas_suits_tier(const char *tier_name) {
    const char *core = openblas_get_corename();
    const bool uses_avx512 = strcasestr("SkylakeX Cooperlake SapphireRapids", core) != NULL;
    const bool uses_avx2 = strcasestr("Haswell Zen", core) != NULL;

    if (strcmp(tier_name, "avx512") == 0) return uses_avx512;
    if (strcmp(tier_name, "avx2") == 0) return uses_avx512 || uses_avx2;
    return true;
}

#endif

/* Ends the threads that OpenBLAS starts as it loads, which would spin beside ours for a while. NULL in other BLASes. */
extern int blas_thread_shutdown_(void) __attribute__((weak));

void sec_blas_make_serial(void) {
    use_one_thread();
    if (blas_thread_shutdown_) blas_thread_shutdown_();
}
