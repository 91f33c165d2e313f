#include "emu/runtime/kernels.h"

#include "core/text.h"
#include "emu/grid/launch.h"
#include "emu/grid/limits.h"
#include "emu/runtime/devices.h"
#include "emu/runtime/errors.h"
#include "emu/runtime/modules.h"
#include "emu/runtime/submit.h"

enum { MOST_NESTED_LAUNCHES = 16, COOPERATIVE_ATTRIBUTE = 2, CLUSTER_ATTRIBUTE = 4, DYNAMIC_SHARED_ATTRIBUTE = 8 };

/* cudaLaunchAttribute. */
typedef struct {
    int id;
    _Alignas(8) int value[16];
} launch_attribute;

/* cudaLaunchConfig_t. */
typedef struct {
    emu_dim3 grid;
    emu_dim3 block;
    size_t shared_bytes;
    emu_stream *stream;
    const launch_attribute *attribute;
    unsigned attributes;
} launch_configuration;

typedef struct {
    emu_work work;
    emu_launch_request request;
    _Alignas(16) uint8_t parameters[];
} queued_kernel;

/* What stands between <<< and >>>, for launches whose arguments are still being worked out. */
static launch_configuration pushed[MOST_NESTED_LAUNCHES];
static const void *pushed_from[MOST_NESTED_LAUNCHES];
static int pushes;

/* The user's call for the launch that comes next, where the stub that nvcc writes stands between; or NULL. */
static const void *launching_call;

static emu_launch_outcome outcome;

void emu_take_remarks(sec_emulator_remarks *remarks) {
    *remarks = outcome.remarks;
    outcome.remarks = (sec_emulator_remarks){0};
}

static void run_kernel(emu_work *work) {
    if (!emu_run_launch(&((queued_kernel *)work)->request, emu_watcher(), emu_random(), &outcome))
        emu_fail(&outcome.report);
}

static emu_launch_request request_for(const emu_kernel *kernel, const launch_configuration *configuration) {
    return (emu_launch_request){
        .module = kernel->module,
        .kernel = kernel->function,
        .grid = {configuration->grid.x, configuration->grid.y, configuration->grid.z},
        .block = {configuration->block.x, configuration->block.y, configuration->block.z},
        .dynamic_shared_bytes = (int64_t)configuration->shared_bytes,
        .gpu = emu_current_gpu(),
        .registers = kernel->registers,
    };
}

static emu_error check_limits(const emu_kernel *kernel, const emu_launch_request *request, const void *call) {
    static const emu_error errors[] = {
        [EMU_BAD_SHAPE] = EMU_INVALID_CONFIGURATION,
        [EMU_BAD_SIZE] = EMU_INVALID_VALUE,
        [EMU_TOO_MANY_REGISTERS] = EMU_OUT_OF_RESOURCES,
        [EMU_TOO_MANY_BLOCKS] = EMU_COOPERATIVE_LAUNCH_TOO_LARGE,
    };

    char excess[SEC_EMULATOR_TEXT_SIZE] = "";
    const emu_limit limit = emu_broken_limit(request, kernel->most_dynamic_shared_bytes, excess, sizeof excess);
    return limit ? emu_refuse_at(call, errors[limit], "launches a kernel with %s", excess) : EMU_SUCCESS;
}

static emu_error submit_kernel(const emu_launch_request *request, void **arguments, emu_stream *stream) {
    const emu_function *function = request->kernel;
    queued_kernel *queued = emu_new_work(sizeof *queued + (size_t)function->parameter_bytes, run_kernel);
    if (!queued) return emu_note_error(EMU_OUT_OF_MEMORY);

    queued->request = *request;
    queued->request.parameters = queued->parameters;
    for (int64_t k = 0; k < function->parameters; k++)
        memcpy(queued->parameters + function->parameter[k].offset, arguments[k], (size_t)function->parameter[k].bytes);
    return emu_submit(stream, &queued->work);
}

EMU_EXPORT emu_error cudaLaunchKernelExC(const launch_configuration *configuration, const void *stub,
                                         void **arguments) {
    const void *call = launching_call;
    launching_call = NULL;

    emu_kernel *kernel;
    const emu_error error = emu_find_registered_kernel(stub, &kernel);
    if (!kernel) return error;

    emu_launch_request request = request_for(kernel, configuration);
    for (unsigned k = 0; k < configuration->attributes; k++) {
        const launch_attribute *attribute = &configuration->attribute[k];
        if (attribute->id == COOPERATIVE_ATTRIBUTE) request.is_cooperative = attribute->value[0];
        if (attribute->id == CLUSTER_ATTRIBUTE) return emu_give_up(call, "the emulator lacks clusters of blocks");
    }

    emu_stream *stream;
    SEC_TRY(check_limits(kernel, &request, call));
    SEC_TRY(emu_find_stream(configuration->stream, &stream));
    if (stream->gpu != request.gpu)
        return emu_refuse_at(call, EMU_INVALID_HANDLE, "launches in a stream of another GPU");
    return submit_kernel(&request, arguments, configuration->stream);
}

EMU_EXPORT emu_error cudaLaunchKernel(const void *stub, emu_dim3 grid, emu_dim3 block, void **arguments,
                                      size_t shared_bytes, emu_stream *stream) {
    const launch_configuration configuration = {
        .grid = grid, .block = block, .shared_bytes = shared_bytes, .stream = stream};
    return cudaLaunchKernelExC(&configuration, stub, arguments);
}

EMU_EXPORT emu_error cudaLaunchCooperativeKernel(const void *stub, emu_dim3 grid, emu_dim3 block, void **arguments,
                                                 size_t shared_bytes, emu_stream *stream) {
    const launch_attribute cooperative = {.id = COOPERATIVE_ATTRIBUTE, .value = {1}};
    const launch_configuration configuration = {grid, block, shared_bytes, stream, &cooperative, 1};
    return cudaLaunchKernelExC(&configuration, stub, arguments);
}

/* A kernel's handle is the address of its stub. */
EMU_EXPORT emu_error __cudaGetKernel(const void **handle, const void *stub) {
    *handle = stub;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error __cudaLaunchKernel(const void *handle, emu_dim3 grid, emu_dim3 block, void **arguments,
                                        size_t shared_bytes, emu_stream *stream) {
    return cudaLaunchKernel(handle, grid, block, arguments, shared_bytes, stream);
}

EMU_EXPORT unsigned __cudaPushCallConfiguration(emu_dim3 grid, emu_dim3 block, size_t shared_bytes,
                                                emu_stream *stream) {
    if (pushes == MOST_NESTED_LAUNCHES) return emu_give_up(NULL, "the emulator lacks launches nested so deep");

    pushed[pushes] =
        (launch_configuration){.grid = grid, .block = block, .shared_bytes = shared_bytes, .stream = stream};
    pushed_from[pushes] = __builtin_return_address(0);
    pushes++;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error __cudaPopCallConfiguration(emu_dim3 *grid, emu_dim3 *block, size_t *shared_bytes,
                                                emu_stream **stream) {
    if (pushes == 0) return EMU_REFUSE(EMU_INVALID_CONFIGURATION, "calls a kernel without <<< >>>");

    pushes--;
    *grid = pushed[pushes].grid;
    *block = pushed[pushes].block;
    *shared_bytes = pushed[pushes].shared_bytes;
    *stream = pushed[pushes].stream;
    launching_call = pushed_from[pushes];
    return EMU_SUCCESS;
}

/* The other attributes only tune caches. */
EMU_EXPORT emu_error cudaFuncSetAttribute(const void *stub, int attribute, int value) {
    emu_kernel *kernel;
    const emu_error error = emu_find_registered_kernel(stub, &kernel);
    if (!kernel || attribute != DYNAMIC_SHARED_ATTRIBUTE) return error;

    const int64_t most = EMU_MOST_SHARED_BYTES - kernel->function->shared_bytes;
    if (value < 0 || value > most)
        return EMU_REFUSE(EMU_INVALID_VALUE, "asks for %d bytes of dynamic shared memory, and the most is %d", value,
                          (int)most);

    kernel->most_dynamic_shared_bytes = value;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaFuncSetCacheConfig(const void *stub, int preference) {
    (void)preference;
    emu_kernel *kernel;
    return emu_find_registered_kernel(stub, &kernel);
}

/* cudaFuncAttributes. */
typedef struct {
    size_t shared_bytes;
    size_t constant_bytes;
    size_t local_bytes;
    int most_threads;
    int registers;
    int ptx_version;
    int binary_version;
    int cache_mode;
    int most_dynamic_shared_bytes;
    int others[23];
} kernel_attributes;

EMU_EXPORT emu_error cudaFuncGetAttributes(kernel_attributes *attributes, const void *stub) {
    emu_kernel *kernel;
    const emu_error error = emu_find_registered_kernel(stub, &kernel);
    if (!kernel) return error;

    *attributes = (kernel_attributes){
        .shared_bytes = (size_t)kernel->function->shared_bytes,
        .local_bytes = (size_t)kernel->function->frame_bytes,
        .most_threads = emu_most_threads(kernel->function, kernel->registers),
        .registers = kernel->registers,
        .ptx_version = EMU_ARCHITECTURE,
        .binary_version = EMU_ARCHITECTURE,
        .most_dynamic_shared_bytes = (int)kernel->most_dynamic_shared_bytes,
    };
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub, int threads,
                                                                   size_t shared_bytes) {
    emu_kernel *kernel;
    const emu_error error = emu_find_registered_kernel(stub, &kernel);
    if (!kernel) return error;

    const launch_configuration configuration = {
        .block = {(unsigned)threads, 1, 1},
        .shared_bytes = SEC_MIN(shared_bytes, (size_t)INT32_MAX),
    };
    const emu_launch_request request = request_for(kernel, &configuration);
    const bool fits = threads <= emu_most_threads(kernel->function, kernel->registers) &&
                      request.dynamic_shared_bytes <= kernel->most_dynamic_shared_bytes;
    *blocks = fits ? emu_blocks_per_multiprocessor(&request) : 0;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub, int threads,
                                                                            size_t shared_bytes, unsigned flags) {
    (void)flags;
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes);
}
