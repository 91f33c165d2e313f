#include "emu/runtime/devices.h"

#include "core/random.h"
#include "core/text.h"
#include "emu/machine/limits.h"
#include "emu/ptx/program.h"
#include "emu/runtime/errors.h"

#include <stdlib.h>

enum { USUAL_MEBIBYTES = 40 << 10 };

/* cudaDeviceProp has other layouts in CUDA 12 and 13. */
typedef enum { CUDA_12, CUDA_13, LAYOUTS } layout;

static const size_t property_bytes[LAYOUTS] = {[CUDA_12] = 1032, [CUDA_13] = 1008};

enum { GLOBAL_MEMORY_OFFSET = 288, NO_FIELD = 0 };

/* Each fact has a cudaDeviceAttr, and most have a field too. A field of 8 bytes is set by its lower half. */
static const struct {
    int attribute;
    int offset[LAYOUTS];
    int value;
} facts[] = {
    {1, {320, 320}, EMU_MOST_BLOCK_THREADS},           /* MaxThreadsPerBlock */
    {2, {324, 324}, EMU_MOST_BLOCK_THREADS},           /* MaxBlockDimX */
    {3, {328, 328}, EMU_MOST_BLOCK_THREADS},           /* MaxBlockDimY */
    {4, {332, 332}, EMU_MOST_BLOCK_DEPTH},             /* MaxBlockDimZ */
    {5, {336, 336}, EMU_MOST_GRID_WIDTH},              /* MaxGridDimX */
    {6, {340, 340}, EMU_MOST_GRID_HEIGHT},             /* MaxGridDimY */
    {7, {344, 344}, EMU_MOST_GRID_HEIGHT},             /* MaxGridDimZ */
    {8, {296, 296}, EMU_USUAL_SHARED_BYTES},           /* MaxSharedMemoryPerBlock */
    {9, {352, 352}, EMU_CONSTANT_BYTES},               /* TotalConstantMemory */
    {10, {308, 308}, EMU_LANES},                       /* WarpSize */
    {11, {312, 312}, INT32_MAX},                       /* MaxPitch */
    {12, {304, 304}, EMU_MULTIPROCESSOR_REGISTERS},    /* MaxRegistersPerBlock */
    {13, {348, NO_FIELD}, 1410000},                    /* ClockRate, in kHz */
    {16, {388, 384}, EMU_MULTIPROCESSORS},             /* MultiProcessorCount */
    {19, {400, 392}, 1},                               /* CanMapHostMemory */
    {31, {576, 560}, 1},                               /* ConcurrentKernels */
    {36, {608, NO_FIELD}, 1215000},                    /* MemoryClockRate, in kHz */
    {37, {612, 592}, 5120},                            /* GlobalMemoryBusWidth */
    {38, {616, 596}, 40 << 20},                        /* L2CacheSize */
    {39, {624, 604}, EMU_MULTIPROCESSOR_THREADS},      /* MaxThreadsPerMultiProcessor */
    {41, {604, 588}, 1},                               /* UnifiedAddressing */
    {75, {360, 360}, EMU_ARCHITECTURE / 10},           /* ComputeCapabilityMajor */
    {81, {640, 624}, EMU_MULTIPROCESSOR_SHARED_BYTES}, /* MaxSharedMemoryPerMultiprocessor */
    {82, {648, 632}, EMU_MULTIPROCESSOR_REGISTERS},    /* MaxRegistersPerMultiprocessor */
    {83, {652, 636}, 1},                               /* ManagedMemory */
    {95, {688, 668}, 1},                               /* CooperativeLaunch */
    {97, {696, 672}, EMU_MOST_SHARED_BYTES},           /* MaxSharedMemoryPerBlockOptin */
    {106, {712, 688}, EMU_MULTIPROCESSOR_BLOCKS},      /* MaxBlocksPerMultiprocessor */
    {111, {720, 696}, EMU_RESERVED_SHARED_BYTES},      /* ReservedSharedMemoryPerBlock */
    {115, {744, 720}, 1},                              /* MemoryPoolsSupported */
};

static int current_gpu;

static int64_t setting(const char *name, int64_t fallback) {
    const char *text = getenv(name);
    int64_t value;
    return text && sec_parse_integer(text, &value) && value >= 0 ? value : fallback;
}

int emu_gpu_count(void) {
    static int count = -1;
    if (count < 0) count = (int)SEC_MIN(setting("SECANT_EMU_GPUS", 1), EMU_MOST_GPUS);
    return count;
}

int emu_current_gpu(void) {
    return current_gpu;
}

size_t emu_gpu_bytes(void) {
    return (size_t)setting("SECANT_EMU_MEMORY", USUAL_MEBIBYTES) << 20;
}

uint64_t emu_random(void) {
    static uint64_t seed;
    static uint64_t draws;
    if (draws == 0) seed = (uint64_t)setting("SECANT_EMU_SEED", 1);

    draws++;
    return sec_hash(seed, draws);
}

static emu_error check_gpu(int gpu) {
    if (gpu >= 0 && gpu < emu_gpu_count()) return EMU_SUCCESS;
    return EMU_REFUSE(EMU_INVALID_DEVICE, "asks for GPU %d, which is not there", gpu);
}

emu_error cudaSetDevice(int gpu) {
    SEC_TRY(check_gpu(gpu));
    current_gpu = gpu;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaGetDevice(int *gpu) {
    *gpu = current_gpu;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaGetDeviceCount(int *count) {
    *count = emu_gpu_count();
    return *count ? EMU_SUCCESS : emu_note_error(EMU_NO_DEVICE);
}

EMU_EXPORT emu_error cudaDriverGetVersion(int *version) {
    *version = EMU_CUDA_VERSION;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaRuntimeGetVersion(int *version) {
    return cudaDriverGetVersion(version);
}

/* An attribute that is not listed is 0, which says that the GPU lacks that feature. */
EMU_EXPORT emu_error cudaDeviceGetAttribute(int *value, int attribute, int gpu) {
    *value = 0;
    for (int k = 0; k < SEC_COUNT(facts); k++)
        if (facts[k].attribute == attribute) *value = facts[k].value;
    return check_gpu(gpu);
}

static emu_error describe_gpu(char *properties, int gpu, layout version) {
    memset(properties, 0, property_bytes[version]);
    memcpy(properties, EMU_GPU_NAME, sizeof EMU_GPU_NAME);

    const size_t bytes = emu_gpu_bytes();
    memcpy(properties + GLOBAL_MEMORY_OFFSET, &bytes, sizeof bytes);
    for (int k = 0; k < SEC_COUNT(facts); k++)
        if (facts[k].offset[version]) memcpy(properties + facts[k].offset[version], &facts[k].value, sizeof(int));
    return check_gpu(gpu);
}

EMU_EXPORT emu_error cudaGetDeviceProperties(void *properties, int gpu) {
    return describe_gpu(properties, gpu, CUDA_13);
}

EMU_EXPORT emu_error cudaGetDeviceProperties_v2(void *properties, int gpu) {
    return describe_gpu(properties, gpu, CUDA_12);
}

/* Peer access speeds copies up, but a kernel stays confined to its own GPU, which is stricter than hardware. */
EMU_EXPORT emu_error cudaDeviceCanAccessPeer(int *is_possible, int gpu, int peer) {
    *is_possible = gpu != peer;
    return check_gpu(peer);
}

EMU_EXPORT emu_error cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    (void)flags;
    return peer == current_gpu ? EMU_REFUSE(EMU_INVALID_DEVICE, "makes a GPU its own peer") : check_gpu(peer);
}

/* These three only tune what the emulator does not have. */
EMU_EXPORT emu_error cudaDeviceSetLimit(int limit, size_t value) {
    (void)limit;
    (void)value;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaDeviceSetCacheConfig(int preference) {
    (void)preference;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = 0;
    return EMU_SUCCESS;
}
