#include "cpu/cpu.h"

#include "core/text.h"
#include "cpu/blas.h"
#include "cpu/team.h"
#include "device/host.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <strings.h>

typedef const secant_kernel *const kernel_table[];

typedef struct {
    const char *name;
    bool (*runs_here)(void);
    const secant_kernel *const *f32, *const *f64;
} tier;

static bool always(void) { return true; }
extern kernel_table sec_cpu_kernels_f32_baseline, sec_cpu_kernels_f64_baseline;

#if defined(__x86_64__)
static bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
}
extern kernel_table sec_cpu_kernels_f32_avx2, sec_cpu_kernels_f64_avx2, sec_cpu_kernels_f32_avx512,
    sec_cpu_kernels_f64_avx512;
#elif defined(__aarch64__)
extern kernel_table sec_cpu_kernels_f32_neon, sec_cpu_kernels_f64_neon;
#endif

static const tier tiers[] = {
#if defined(__x86_64__)
    {"avx512", has_avx512, sec_cpu_kernels_f32_avx512, sec_cpu_kernels_f64_avx512},
    {"avx2", has_avx2, sec_cpu_kernels_f32_avx2, sec_cpu_kernels_f64_avx2},
#elif defined(__aarch64__)
    {"neon", always, sec_cpu_kernels_f32_neon, sec_cpu_kernels_f64_neon},
#endif
    {"baseline", always, sec_cpu_kernels_f32_baseline, sec_cpu_kernels_f64_baseline},
};

const char *sec_cpu_tier_at(int index) {
    for (int k = 0; k < SEC_COUNT(tiers); k++)
        if (tiers[k].runs_here() && index-- == 0) return tiers[k].name;
    return NULL;
}

static const tier *chosen_tier(void) {
    const char *wanted = getenv("SECANT_ISA");
    for (int k = 0; k < SEC_COUNT(tiers); k++)
        if (tiers[k].runs_here() && (!wanted || !*wanted || strcasecmp(wanted, tiers[k].name) == 0)) return &tiers[k];
    return NULL;
}

int sec_cpu_tier(const char **name) {
    const tier *chosen = chosen_tier();
    if (!chosen) {
        char known[64] = "";
        for (int k = 0; sec_cpu_tier_at(k); k++) SEC_APPEND(known, "%s%s", k ? ", " : "", sec_cpu_tier_at(k));
        return SEC_FAIL("SECANT_ISA=%s is not a tier that this machine can run: it has %s", getenv("SECANT_ISA"),
                        known);
    }
    *name = chosen->name;
    return 0;
}

int sec_cpu_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? SEC_MIN(CPU_COUNT(&allowed), SEC_MAX_THREADS) : 1;
}

const char *sec_cpu_blas(void) {
    Dl_info info;
    void *symbol = dlsym(RTLD_DEFAULT, "cblas_sgemm");
    return symbol && dladdr(symbol, &info) ? info.dli_fname : "linked statically";
}

/* The team's threads each call the BLAS, so it must not start more of its own. */
static void keep_blas_serial(void) {
#if defined(SEC_BLAS_GSL)
#elif defined(SEC_BLAS_MKL)
    extern void MKL_Set_Num_Threads(int);
    MKL_Set_Num_Threads(1);
#elif defined(SEC_BLAS_BLIS)
    extern void bli_thread_set_num_threads(int64_t);
    bli_thread_set_num_threads(1);
#else
    openblas_set_num_threads(1);
#endif
}

/* OpenBLAS starts its threads as it loads, and they would spin beside ours for a while. */
extern int blas_thread_shutdown_(void) __attribute__((weak));

void sec_cpu_start(void) {
    keep_blas_serial();
    if (blas_thread_shutdown_) blas_thread_shutdown_();
}

/* OpenBLAS falls back to narrower kernels on a processor that it does not know. The choice is by name, never by
 * timing, so that a run repeats bit for bit. */
static bool blas_suits(const char *tier_name) {
#if defined(SEC_BLAS_GSL)
    return (void)tier_name, false;
#elif defined(SEC_BLAS_MKL) || defined(SEC_BLAS_BLIS)
    return (void)tier_name, true;
#else
    const char *core = openblas_get_corename();
    const bool has_512 = strcasestr("SkylakeX Cooperlake SapphireRapids", core);
    if (strcmp(tier_name, "avx512") == 0) return has_512;
    return strcmp(tier_name, "avx2") != 0 || has_512 || strcasestr("Haswell Zen", core);
#endif
}

static int choose_products(const char *tier_name, bool *uses_blas) {
    const char *wanted = getenv("SECANT_PRODUCTS");
    *uses_blas = wanted && *wanted ? strcasecmp(wanted, "blas") == 0 : blas_suits(tier_name);
    if (!wanted || !*wanted || *uses_blas || strcasecmp(wanted, "own") == 0) return 0;
    return SEC_FAIL("SECANT_PRODUCTS must be blas or own, not %s", wanted);
}

static int open_cpu(sec_device *device) {
    const char *name = NULL;
    sec_team *team;
    bool uses_blas;
    SEC_TRY(sec_cpu_tier(&name));
    if (device->threads < 1) device->threads = sec_cpu_cores();
    SEC_TRY(choose_products(name, &uses_blas));
    SEC_TRY(sec_team_open(&team, device->threads, uses_blas));
    device->context = team;
    SEC_PRINT(device->description, "tuned kernels, %s, %s products, %d thread%s", name, uses_blas ? "BLAS" : "own",
              device->threads, device->threads == 1 ? "" : "s");
    return 0;
}

static void close_cpu(sec_device *device) { sec_team_close(device->context); }

static const secant_kernel *kernel_at(const sec_device *device, int index) {
    const tier *chosen = chosen_tier();
    (void)device;
    for (int k = 0; k < index / 2; k++)
        if (!chosen->f32[k]) return NULL;
    return (index % 2 ? chosen->f64 : chosen->f32)[index / 2];
}

const sec_backend sec_cpu_backend = {"cpu",    "cpu",     SECANT_F32,         &sec_host_runtime,
                                     open_cpu, close_cpu, .kernel = kernel_at};
