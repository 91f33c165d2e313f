#include "emu/direct.h"

#include "core/text.h"
#include "emu/grid/launch.h"
#include "emu/grid/limits.h"
#include "emu/machine/fault.h"
#include "emu/ptx/module.h"
#include "emu/runtime/devices.h"
#include "emu/runtime/modules.h"

#include <inttypes.h>
#include <stdlib.h>

static void give_up(sec_emulator_report *report) {
    emu_start_report(report, SEC_EMULATOR_GAVE_UP, "");
    SEC_PRINT(report->what, "the emulator cannot run the kernel: %s", sec_message());
}

void *secant_emu_load(const char *ptx, sec_emulator_report *report) {
    emu_module *module = calloc(1, sizeof *module);
    const int status = module ? emu_load_module(module, ptx, EMU_ANY_GPU) : SEC_FAIL("out of memory");
    if (status == 0) return module;

    give_up(report);
    secant_emu_unload(module);
    return NULL;
}

void secant_emu_unload(void *module) {
    if (module) emu_unload_module(module);
    free(module);
}

/* A tensor may hold the host's pointers to others, so those are valid too. */
static int open_regions(const secant_emu_launch *launch, emu_region **region) {
    for (int64_t k = 0; k < launch->tensors; k++) {
        region[k] = emu_region_open(EMU_VIEW, EMU_ANY_GPU, launch->tensor[k].data, launch->tensor[k].bytes);
        if (!region[k]) return SEC_FAILED;

        emu_region_describe(region[k], &launch->tensor[k]);
        SEC_TRY(emu_region_share_with_host(region[k]));
    }
    return 0;
}

static int pack_arguments(const secant_emu_launch *launch, emu_region *const *region, emu_launch_request *request) {
    const emu_function *kernel = request->kernel;
    if (launch->arguments > kernel->parameters)
        return SEC_FAIL("it has %" PRId64 " parameters, not %" PRId64, kernel->parameters, launch->arguments);

    for (int64_t k = 0; k < launch->arguments; k++) {
        const int32_t tensor = launch->tensor_of_argument[k];
        uint64_t value = launch->argument[k];
        if (tensor >= 0) value = region[tensor]->base + (uint64_t)emu_region_offset(region[tensor], value);

        const emu_parameter *parameter = &kernel->parameter[k];
        if (parameter->bytes > (int64_t)sizeof value) return SEC_FAIL("it has a parameter of over 8 bytes");
        memcpy(request->parameters + parameter->offset, &value, (size_t)parameter->bytes);
    }
    return 0;
}

static void run_if_within_limits(const emu_launch_request *request, secant_emu_launch *launch,
                                 sec_emulator_report *report) {
    char excess[SEC_EMULATOR_TEXT_SIZE / 2] = "";
    if (emu_broken_limit(request, EMU_MOST_SHARED_BYTES - request->kernel->shared_bytes, excess, sizeof excess)) {
        emu_start_report(report, SEC_EMULATOR_REFUSED, "error");
        SEC_PRINT(report->what, "launches %.100s with %s", launch->kernel, excess);
        return;
    }

    const sec_emulator_watcher watcher = {.block_seconds = launch->block_seconds};
    emu_launch_outcome outcome = {0};
    emu_run_launch(request, &watcher, emu_random(), &outcome);
    *report = outcome.report;
    launch->thread_instructions = outcome.thread_instructions;
    launch->remarks = outcome.remarks;
}

static int run_on_regions(emu_module *module, secant_emu_launch *launch, emu_region **region, sec_pool *pool,
                          sec_emulator_report *report) {
    emu_launch_request request = {
        .module = module,
        .kernel = emu_find_kernel(module, launch->kernel),
        .dynamic_shared_bytes = launch->shared_bytes,
        .is_cooperative = launch->is_cooperative,
        .has_redundant_threads = launch->has_redundant_threads,
    };
    if (!request.kernel) return SEC_FAIL("the PTX has no kernel %s", launch->kernel);
    memcpy(request.grid, launch->grid, sizeof request.grid);
    memcpy(request.block, launch->block, sizeof request.block);

    request.parameters = SEC_NEW(pool, uint8_t, request.kernel->parameter_bytes);
    if (!request.parameters) return SEC_FAILED;
    SEC_TRY(open_regions(launch, region));
    SEC_TRY(pack_arguments(launch, region, &request));

    run_if_within_limits(&request, launch, report);
    return 0;
}

int32_t secant_emu_run(void *module, secant_emu_launch *launch, sec_emulator_report *report) {
    sec_pool pool = {0};
    emu_region **region = SEC_NEW(&pool, emu_region *, launch->tensors);
    if (!region || run_on_regions(module, launch, region, &pool, report)) give_up(report);

    for (int64_t k = 0; region && k < launch->tensors; k++)
        if (region[k]) emu_region_close(region[k]);
    sec_pool_free(&pool);
    return report->outcome;
}
