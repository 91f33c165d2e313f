/* The references as a device. */
#include "core/text.h"
#include "device/host.h"
#include "ops/op.h"

static int open_ref(sec_device *device) {
    if (device->index >= 0) return SEC_FAIL("device %s is absent: ref takes no number", device->name);
    SEC_PRINT(device->description, "the plain references, in float64");
    return 0;
}

static const secant_kernel *float64_kernel(const sec_device *device, int index) {
    (void)device;
    return sec_op_at(index, SECANT_F64);
}

static const secant_kernel *any_kernel(const sec_device *device, int index) {
    static const secant_dtype precisions[] = {SECANT_F64, SECANT_F32, SEC_WIDE};
    (void)device;
    return sec_op_at(index / 3, precisions[index % 3]);
}

const sec_backend sec_ref_backend = {"ref", "cpu", SECANT_F64, &sec_host_runtime, open_ref, .kernel = float64_kernel};
const sec_backend sec_plain_backend = {"ref", "cpu", SECANT_F64, &sec_host_runtime, open_ref, .kernel = any_kernel};
