/* The references of the built-in ops, as back ends. */
#include "core/text.h"
#include "device/host.h"
#include "ops/op.h"

static int open_ref(sec_device *device) {
    if (device->index >= 0) return SEC_FAIL("device %s is absent: ref takes no number", device->name);

    SEC_PRINT(device->description, "the plain references, in float64");
    return 0;
}

static const secant_kernel *float64_reference(const sec_device *device, int index) {
    (void)device;
    return sec_op_at(index, SECANT_F64);
}

/* Lists each op in turn, in each of its precisions. */
static const secant_kernel *any_reference(const sec_device *device, int index) {
    static const secant_dtype precisions[] = {SECANT_F64, SECANT_F32, SEC_WIDE};
    (void)device;
    return sec_op_at(index / SEC_COUNT(precisions), precisions[index % SEC_COUNT(precisions)]);
}

const sec_backend sec_ref_backend = {
    .name = "ref",
    .kind = "cpu",
    .dtype = SECANT_F64,
    .runtime = &sec_host_runtime,
    .open = open_ref,
    .kernel = float64_reference,
};

const sec_backend sec_all_references_backend = {
    .name = "ref",
    .kind = "cpu",
    .dtype = SECANT_F64,
    .runtime = &sec_host_runtime,
    .open = open_ref,
    .kernel = any_reference,
};
