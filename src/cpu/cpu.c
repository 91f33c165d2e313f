/* The CPU back end: chooses an instruction-set tier, and opens a device with its team of threads. */
#include "cpu/cpu.h"

#include "core/text.h"
#include "core/threads.h"
#include "cpu/blas.h"
#include "cpu/table.h"
#include "cpu/team.h"
#include "device/host.h"
#include "device/spanwise.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/auxv.h>

/* An instruction set, and the kernels that were compiled for it. */
typedef struct {
    const char *name;
    bool (*runs_here)(void);
    const secant_kernel *const *f32_kernels;
    const secant_kernel *const *f64_kernels;
    const secant_kernel *const *bf16_kernels;
    const secant_kernel *const *bf16_dot_kernels; /* the same with the processor's instructions for bf16; or NULL */
} isa_tier;

static bool runs_anywhere(void) {
    return true;
}

#if defined(__x86_64__)
static bool has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
}
#endif

static bool has_bf16_instructions(void) {
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx512bf16");
#elif defined(__aarch64__)
    return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#else
    return false;
#endif
}

/* Best first. */
static const isa_tier tiers[] = {
#if defined(__x86_64__)
    {"avx512", has_avx512, sec_cpu_kernels_f32_avx512, sec_cpu_kernels_f64_avx512, sec_cpu_kernels_bf16_avx512,
     sec_cpu_kernels_bf16_dot_avx512},
    {"avx2", has_avx2, sec_cpu_kernels_f32_avx2, sec_cpu_kernels_f64_avx2, sec_cpu_kernels_bf16_avx2, NULL},
#elif defined(__aarch64__)
    {"neon", runs_anywhere, sec_cpu_kernels_f32_neon, sec_cpu_kernels_f64_neon, sec_cpu_kernels_bf16_neon,
     sec_cpu_kernels_bf16_dot_neon},
#endif
    {"baseline", runs_anywhere, sec_cpu_kernels_f32_baseline, sec_cpu_kernels_f64_baseline,
     sec_cpu_kernels_bf16_baseline, NULL},
};

/* Returns the value of an environment variable, or NULL if it is unset or empty. */
static const char *environment_setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *sec_cpu_tier_at(int index) {
    int runnable = 0;
    for (int k = 0; k < SEC_COUNT(tiers); k++) {
        if (!tiers[k].runs_here()) continue;
        if (runnable == index) return tiers[k].name;
        runnable++;
    }
    return NULL;
}

/* Returns the tier in use, or NULL if SECANT_ISA names none that runs here. */
static const isa_tier *chosen_tier(void) {
    const char *wanted = environment_setting("SECANT_ISA");
    for (int k = 0; k < SEC_COUNT(tiers); k++) {
        const bool is_allowed = !wanted || strcasecmp(wanted, tiers[k].name) == 0;
        if (is_allowed && tiers[k].runs_here()) return &tiers[k];
    }
    return NULL;
}

int sec_cpu_tier(const char **name) {
    const isa_tier *tier = chosen_tier();
    if (tier) {
        *name = tier->name;
        return 0;
    }

    char runnable[64] = "";
    for (int k = 0; sec_cpu_tier_at(k); k++) SEC_APPEND(runnable, "%s%s", k > 0 ? ", " : "", sec_cpu_tier_at(k));
    return SEC_FAIL("SECANT_ISA=%s is not a tier that this machine can run: it has %s", getenv("SECANT_ISA"), runnable);
}

int sec_cpu_cores(void) {
    const int cores = sec_count_cores();
    return SEC_MIN(cores, SEC_MAX_THREADS);
}

const char *sec_cpu_blas(void) {
    Dl_info library;
    void *gemm = dlsym(RTLD_DEFAULT, "cblas_sgemm");
    return gemm && dladdr(gemm, &library) ? library.dli_fname : "linked statically";
}

void sec_cpu_start(void) {
    sec_blas_make_serial();
}

/* Decides whether large matrix products go to the BLAS or to our own micro-kernel. In each call the BLAS packs
 * both factors and clears the result, which a short product does not repay. */
static int choose_products(const sec_device *device, const char *tier_name, bool *uses_blas) {
    const char *wanted = environment_setting("SECANT_PRODUCTS");
    if (!wanted) {
        *uses_blas = !device->has_short_products && sec_blas_suits_tier(tier_name);
        return 0;
    }

    *uses_blas = strcasecmp(wanted, "blas") == 0;
    if (!*uses_blas && strcasecmp(wanted, "own") != 0)
        return SEC_FAIL("SECANT_PRODUCTS must be blas or own, not %s", wanted);
    return 0;
}

static const secant_kernel *const *bf16_kernels_of(const isa_tier *tier) {
    return tier->bf16_dot_kernels && has_bf16_instructions() ? tier->bf16_dot_kernels : tier->bf16_kernels;
}

/* The device's context is its team, which the host runtime hands to each kernel as call->stream. */
static int open_cpu(sec_device *device) {
    const char *tier_name = NULL;
    SEC_TRY(sec_cpu_tier(&tier_name));
    if (device->threads < 1) device->threads = sec_cpu_cores();

    bool uses_blas;
    SEC_TRY(choose_products(device, tier_name, &uses_blas));
    if (device->has_bf16_products) {
        const bool is_by_rounding = bf16_kernels_of(chosen_tier()) == chosen_tier()->bf16_kernels;
        SEC_PRINT(device->note, "the CPU, with bf16 products by %s", is_by_rounding ? "rounding" : "its instructions");
    }

    sec_team *team;
    SEC_TRY(sec_team_open(&team, device->threads, uses_blas));
    if (uses_blas && sec_blas_add_threads(device->threads) != 0) {
        sec_team_close(team);
        return SEC_FAILED;
    }
    device->context = team;

    SEC_PRINT(device->description, "tuned kernels, %s, %s products, %d thread%s", tier_name, uses_blas ? "BLAS" : "own",
              device->threads, device->threads == 1 ? "" : "s");
    return 0;
}

static void close_cpu(sec_device *device) {
    if (sec_team_uses_blas(device->context)) sec_blas_remove_threads(device->threads);
    sec_team_close(device->context);
}

/* Returns the kernel with bf16 products that stands in for one in f32, or else that kernel itself. */
static const secant_kernel *with_bf16_products(const isa_tier *tier, const secant_kernel *kernel) {
    for (const secant_kernel *const *mixed = bf16_kernels_of(tier); *mixed; mixed++)
        if (kernel->dtype == SECANT_F32 && strcmp((*mixed)->op, kernel->op) == 0) return *mixed;
    return kernel;
}

/* Lists each op's f32 kernel and then its f64 kernel. */
static const secant_kernel *kernel_at(const sec_device *device, int index) {
    const isa_tier *tier = chosen_tier();
    const secant_kernel *const *table = index % 2 == 0 ? tier->f32_kernels : tier->f64_kernels;
    const int row = index / 2;

    for (int earlier = 0; earlier < row; earlier++)
        if (!table[earlier]) return NULL;
    return table[row] && device->has_bf16_products ? with_bf16_products(tier, table[row]) : table[row];
}

/* See DEFINE_KERNEL in tier.h. */
static const sec_spanwise_functions *spanwise_functions_of(const secant_kernel *kernel) {
    return kernel->user;
}

const sec_backend sec_cpu_backend = {
    .name = "cpu",
    .kind = "cpu",
    .dtype = SECANT_F32,
    .runtime = &sec_host_runtime,
    .open = open_cpu,
    .close = close_cpu,
    .kernel = kernel_at,
    .spanwise = spanwise_functions_of,
};
