#include "cli/command.h"
#include "core/text.h"
#include "cpu/cpu.h"
#include "device/device.h"
#include "run/common/backends.h"

#include <limits.h>

static void add_device(sec_report *report, const sec_device *device) {
    sec_result *result = sec_result_begin(report, device->name);
    const secant_kernel *kernel;
    char dtypes[64] = "";
    unsigned seen = 0;
    int kernels = 0;
    for (; (kernel = device->backend->kernel(device, kernels)); kernels++) seen |= 1U << kernel->dtype;
    for (secant_dtype dtype = SECANT_F64; dtype <= SECANT_BF16; dtype++)
        if (seen >> dtype & 1) SEC_APPEND(dtypes, "%s%s", *dtypes ? " " : "", sec_dtype(dtype)->name);
    sec_put_text(result, "dtypes", "%s", dtypes);
    sec_put_integer(result, "kernels", kernels);
    sec_put_text(result, "description", "%s", device->description);
    sec_result_add(report, result, SEC_PASS);
}

static int add_named(sec_report *report, const char *name) {
    sec_device device;
    SEC_TRY(sec_device_open(&device, sec_backends, name, 0));
    add_device(report, &device);
    sec_device_close(&device);
    return 0;
}

/* The GPUs of a kind are numbered from 0; a kind with none gets one line that says why. */
static int add_kind(sec_report *report, const sec_backend *backend) {
    const bool is_gpu = !backend->runtime;
    for (int index = 0; is_gpu || !index; index++) {
        char name[32];
        SEC_PRINT(name, is_gpu ? "%s:%d" : "%s", backend->name, index);
        const int status = add_named(report, name);
        if (status && is_gpu && (status != SEC_ABSENT || !index)) {
            sec_result *result = sec_result_begin(report, name);
            sec_put_text(result, "message", "%s", sec_message());
            sec_result_add(report, result, SEC_SKIP);
        }
        if (status) return status == SEC_ABSENT || is_gpu ? 0 : status;
    }
    return 0;
}

static int run(sec_invocation *call) {
    static const char *const columns[] = {"dtypes", "kernels", "description", NULL};
    sec_report *report = &call->report;
    const char *tier;
    char tiers[64] = "";
    SEC_TRY(sec_cpu_tier(&tier));
    report->columns = columns;
    for (int k = 0; k < call->operands.count; k++) SEC_TRY(add_named(report, call->operands.item[k]));
    for (int k = 0; !call->operands.count && sec_backends[k]; k++) SEC_TRY(add_kind(report, sec_backends[k]));
    for (int k = 0; sec_cpu_tier_at(k); k++) SEC_APPEND(tiers, "%s%s", k ? " " : "", sec_cpu_tier_at(k));
    sec_put_text(&report->top, "isa", "%s", tier);
    sec_put_text(&report->top, "isa_tiers", "%s", tiers);
    sec_put_text(&report->top, "blas", "%s", sec_cpu_blas());
    sec_put_text(&report->top, "summary",
                 "cpu:N is a further CPU device, with its own memory and threads\nSECANT_ISA may be: %s\nBLAS: %s",
                 tiers, sec_cpu_blas());
    return 0;
}

const sec_command sec_devices_command = {
    "devices", "[DEVICE]...", "list the devices of this machine", 0, INT_MAX, false, {{0}}, 0, NULL, run};
