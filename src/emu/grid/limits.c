#include "emu/grid/limits.h"

#include "core/text.h"

#include <inttypes.h>

/* A multiprocessor has four files of registers, and gives them to a warp in units of 256. */
enum { REGISTER_FILES = 4, REGISTER_UNIT = 256 };

static int64_t threads_of(const emu_launch_request *request) {
    return (int64_t)request->block[0] * request->block[1] * request->block[2];
}

static int warps_that_fit(int registers) {
    const int units = (SEC_MAX(registers, 1) * EMU_LANES + REGISTER_UNIT - 1) / REGISTER_UNIT;
    return EMU_MULTIPROCESSOR_REGISTERS / REGISTER_FILES / (units * REGISTER_UNIT) * REGISTER_FILES;
}

int emu_most_threads(const emu_function *kernel, int registers) {
    const int by_registers = SEC_MIN(warps_that_fit(registers) * EMU_LANES, EMU_MOST_BLOCK_THREADS);
    return kernel->most_threads ? (int)SEC_MIN(kernel->most_threads, by_registers) : by_registers;
}

int emu_blocks_per_multiprocessor(const emu_launch_request *request) {
    const int64_t warps = SEC_MAX((threads_of(request) + EMU_LANES - 1) / EMU_LANES, 1);
    const int64_t most_warps = SEC_MIN(warps_that_fit(request->registers), EMU_MULTIPROCESSOR_THREADS / EMU_LANES);
    const int64_t shared_bytes =
        request->kernel->shared_bytes + request->dynamic_shared_bytes + EMU_RESERVED_SHARED_BYTES;

    const int64_t blocks = SEC_MIN(most_warps / warps, EMU_MULTIPROCESSOR_SHARED_BYTES / shared_bytes);
    return (int)SEC_MIN(blocks, EMU_MULTIPROCESSOR_BLOCKS);
}

static bool has_bad_extent(const char *of_what, const uint32_t extent[3], const uint32_t most[3], char *text,
                           size_t size) {
    for (int axis = 0; axis < 3; axis++) {
        if (extent[axis] >= 1 && extent[axis] <= most[axis]) continue;

        sec_append(text, size, "%s.%c = %" PRIu32 ", which must be from 1 to %" PRIu32, of_what, "xyz"[axis],
                   extent[axis], most[axis]);
        return true;
    }
    return false;
}

static bool has_bad_shape(const emu_launch_request *request, char *text, size_t size) {
    static const uint32_t largest_block[] = {EMU_MOST_BLOCK_THREADS, EMU_MOST_BLOCK_THREADS, EMU_MOST_BLOCK_DEPTH};
    static const uint32_t largest_grid[] = {EMU_MOST_GRID_WIDTH, EMU_MOST_GRID_HEIGHT, EMU_MOST_GRID_HEIGHT};

    if (has_bad_extent("blockDim", request->block, largest_block, text, size)) return true;
    if (has_bad_extent("gridDim", request->grid, largest_grid, text, size)) return true;
    if (threads_of(request) <= EMU_MOST_BLOCK_THREADS) return false;

    sec_append(text, size, "%" PRId64 " threads in a block, and the most is %d", threads_of(request),
               EMU_MOST_BLOCK_THREADS);
    return true;
}

static bool breaks_launch_bounds(const emu_launch_request *request, char *text, size_t size) {
    const emu_function *kernel = request->kernel;
    bool is_other_shape = false;
    for (int axis = 0; axis < 3 && kernel->required_threads[0]; axis++)
        if (request->block[axis] != kernel->required_threads[axis]) is_other_shape = true;

    const bool has_too_many = kernel->most_threads && threads_of(request) > kernel->most_threads;
    if (is_other_shape) sec_append(text, size, "another shape of block than the kernel requires");
    if (has_too_many)
        sec_append(text, size, "%" PRId64 " threads in a block, and its __launch_bounds__ allow %" PRId64,
                   threads_of(request), kernel->most_threads);
    return is_other_shape || has_too_many;
}

static bool has_too_much_shared_memory(const emu_launch_request *request, int64_t most_dynamic, char *text,
                                       size_t size) {
    if (request->dynamic_shared_bytes >= 0 && request->dynamic_shared_bytes <= most_dynamic) return false;

    sec_append(text, size, "%" PRIu64 " bytes of dynamic shared memory, and the most is %" PRId64,
               (uint64_t)request->dynamic_shared_bytes, most_dynamic);
    if (most_dynamic + request->kernel->shared_bytes < EMU_MOST_SHARED_BYTES)
        sec_append(text, size, " unless cudaFuncSetAttribute raises it");
    return true;
}

emu_limit emu_broken_limit(const emu_launch_request *request, int64_t most_dynamic_shared_bytes, char *text,
                           size_t size) {
    if (has_bad_shape(request, text, size)) return EMU_BAD_SHAPE;
    if (breaks_launch_bounds(request, text, size)) return EMU_BAD_SIZE;
    if (has_too_much_shared_memory(request, most_dynamic_shared_bytes, text, size)) return EMU_BAD_SIZE;

    const int most_threads = emu_most_threads(request->kernel, request->registers);
    if (threads_of(request) > most_threads) {
        sec_append(text, size, "%" PRId64 " threads in a block, and at %d registers each the most is %d",
                   threads_of(request), request->registers, most_threads);
        return EMU_TOO_MANY_REGISTERS;
    }

    const int64_t resident = (int64_t)EMU_MULTIPROCESSORS_OF_A100 * emu_blocks_per_multiprocessor(request);
    if (!request->is_cooperative || emu_blocks_of(request) <= resident) return EMU_WITHIN_LIMITS;

    sec_append(text, size, "%" PRId64 " cooperative blocks, and an A100 holds %" PRId64, emu_blocks_of(request),
               resident);
    return EMU_TOO_MANY_BLOCKS;
}
