/* What differs from one BLAS to another. The GPU bundle compiles this file again, with SEC_BLAS_GSL. */
#include "cpu/blas.h"

#include "core/status.h"

#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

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

/* ---- Starting it ---- */

static cpu_set_t all_cores;
static bool is_on_one_core;

/* As it loads, OpenBLAS starts a thread for each further core, and each maps a buffer. Under a memory cap they would
 * try that for ever. So the libraries are initialised while the process has one core. */
static void narrow_to_one_core(void) {
    const int present = sched_getcpu();
    if (present < 0 || sched_getaffinity(0, sizeof all_cores, &all_cores) != 0) return;

    cpu_set_t one_core = {0};
    CPU_SET(present, &one_core);
    is_on_one_core = sched_setaffinity(0, sizeof one_core, &one_core) == 0;
}

__attribute__((used, section(".preinit_array"))) static void (*const before_libraries)(void) = narrow_to_one_core;

void sec_blas_make_serial(void) {
    if (is_on_one_core) sched_setaffinity(0, sizeof all_cores, &all_cores);
    use_one_thread();
}

/* ---- Its memory ---- */

/* OpenBLAS keeps a buffer for each call that runs at one time. These are NULL in other BLASes. */
extern void *blas_memory_alloc(int position) __attribute__((weak));
extern void blas_memory_free(void *buffer) __attribute__((weak));

enum { BUFFER_MIB = 129 };

static int buffers_wanted;
static int buffers_mapped;

static bool is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static bool has_room_for_buffer(void) {
    const size_t bytes = (size_t)BUFFER_MIB << 20;
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

/* Holds the buffers from `position` on at one time, so that each is mapped. Returns false if one does not fit. */
static bool map_buffers(int position) {
    if (position == buffers_wanted) return true;
    if (position >= buffers_mapped && !has_room_for_buffer()) return false;

    void *buffer = blas_memory_alloc(0);
    buffers_mapped = SEC_MAX(buffers_mapped, position + 1);
    const bool are_all_mapped = map_buffers(position + 1);
    blas_memory_free(buffer);
    return are_all_mapped;
}

int sec_blas_add_threads(int threads) {
    buffers_wanted += threads;
    const bool is_capped = is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA);
    if (!blas_memory_alloc || !is_capped || map_buffers(0)) return 0;

    buffers_wanted -= threads;
    return SEC_FAIL("out of memory: OpenBLAS needs %d MiB for each thread, and SECANT_PRODUCTS=own does without it",
                    BUFFER_MIB);
}

void sec_blas_remove_threads(int threads) {
    buffers_wanted -= threads;
}
