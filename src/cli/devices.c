/* secant devices: lists the devices of this machine, or opens those that are named. */
#include "cli/command.h"
#include "core/text.h"
#include "cpu/cpu.h"
#include "device/device.h"
#include "run/common/backends.h"

#include <limits.h>

/* Sets the number of a device's kernels, and the dtypes that they have. */
static void put_kernels(sec_result *result, const sec_device *device) {
    unsigned dtype_bits = 0;
    int count = 0;
    for (;; count++) {
        const secant_kernel *kernel = device->backend->kernel(device, count);
        if (!kernel) break;
        dtype_bits |= 1U << kernel->dtype;
    }

    char dtypes[64] = "";
    for (secant_dtype dtype = SECANT_F64; dtype <= SECANT_BF16; dtype++)
        if (dtype_bits & (1U << dtype)) SEC_APPEND(dtypes, "%s%s", *dtypes ? " " : "", sec_dtype(dtype)->name);

    sec_put_text(result, "dtypes", "%s", dtypes);
    sec_put_integer(result, "kernels", count);
}

/* Opens a device, and adds a result that describes it. */
static int add_device(sec_report *report, const char *name) {
    sec_device device;
    SEC_TRY(sec_device_open(&device, sec_backends, name, 0));

    sec_result *result = sec_result_begin(report, device.name);
    put_kernels(result, &device);
    sec_put_text(result, "description", "%s", device.description);
    sec_result_add(report, result, SEC_PASS);

    sec_device_close(&device);
    return 0;
}

/* Adds the GPUs of a back end, which are numbered from 0. If it has none, or one does not open, a skip says why. */
static void add_gpus(sec_report *report, const sec_backend *backend) {
    for (int index = 0;; index++) {
        char name[32];
        SEC_PRINT(name, "%s:%d", backend->name, index);
        const int status = add_device(report, name);
        if (status == 0) continue;

        const bool is_past_last_gpu = status == SEC_ABSENT && index > 0;
        if (is_past_last_gpu) return;

        sec_result *result = sec_result_begin(report, name);
        sec_put_text(result, "message", "%s", sec_message());
        sec_result_add(report, result, SEC_SKIP);
        return;
    }
}

static int add_all_devices(sec_report *report) {
    for (int k = 0; sec_backends[k]; k++) {
        /* A GPU's back end is a placeholder, with no runtime, until a device is opened. */
        const sec_backend *backend = sec_backends[k];
        if (!backend->runtime) {
            add_gpus(report, backend);
            continue;
        }

        const int status = add_device(report, backend->name);
        if (status && status != SEC_ABSENT) return status;
    }
    return 0;
}

/* Sets the fields that say which instruction sets and which BLAS the CPU devices can use. */
static void put_cpu_choices(sec_result *top, const char *tier_in_use) {
    char tiers[64] = "";
    for (int k = 0; sec_cpu_tier_at(k); k++) SEC_APPEND(tiers, "%s%s", k > 0 ? " " : "", sec_cpu_tier_at(k));

    sec_put_text(top, "isa", "%s", tier_in_use);
    sec_put_text(top, "isa_tiers", "%s", tiers);
    sec_put_text(top, "blas", "%s", sec_cpu_blas());
    sec_put_text(top, "summary",
                 "cpu:N is a further CPU device, with its own memory and threads\nSECANT_ISA may be: %s\nBLAS: %s",
                 tiers, sec_cpu_blas());
}

static int run(sec_invocation *invocation) {
    static const char *const columns[] = {"dtypes", "kernels", "description", NULL};
    sec_report *report = &invocation->report;
    const sec_words *names = &invocation->operands;

    const char *tier_in_use;
    SEC_TRY(sec_cpu_tier(&tier_in_use));

    report->columns = columns;
    if (names->count == 0) SEC_TRY(add_all_devices(report));
    for (int k = 0; k < names->count; k++) SEC_TRY(add_device(report, names->item[k]));

    put_cpu_choices(&report->top, tier_in_use);
    return 0;
}

const sec_command sec_devices_command = {
    .name = "devices",
    .operands = "[DEVICE]...",
    .summary = "list the devices of this machine",
    .max_operands = INT_MAX,
    .run = run,
};
