#include "verify/case/subject.h"

#include "core/status.h"
#include "device/host.h"
#include "ops/op.h"

/* A reference in f32 has no backward pass, so it serves only where gradients are not compared. */
static void find_user_references(sec_subject *subject) {
    const secant_kernel *kernel = &subject->kernel;
    subject->user_reference = (secant_kernel){.dtype = SECANT_F64,
                                              .forward = kernel->reference,
                                              .backward = kernel->reference_backward,
                                              .user = kernel->user};

    if (kernel->dtype == SECANT_F64 || kernel->reference_backward) return;
    subject->user_native_reference =
        (secant_kernel){.dtype = SECANT_F32, .forward = kernel->reference_f32, .user = kernel->user};
}

static void find_references(sec_subject *subject) {
    const secant_kernel *kernel = &subject->kernel;
    if (kernel->reference) {
        find_user_references(subject);
    } else if (kernel->op) {
        const secant_dtype wide = kernel->dtype == SECANT_F64 ? SEC_WIDE : SECANT_F64;
        subject->wide_reference = sec_op_named(kernel->op, wide);
        subject->native_reference = sec_op_named(kernel->op, sec_compute_dtype(kernel->dtype));
        subject->is_fused = sec_op_traits_of(kernel->op).fuses != NULL;
    }
}

int sec_subject_open(sec_subject *subject, const secant_kernel *kernel, sec_device *device) {
    static const sec_backend *const reference_backends[] = {&sec_all_references_backend, NULL};

    memset(subject, 0, sizeof *subject);
    subject->kernel = *kernel;
    if (!sec_is_kernel_dtype(kernel->dtype))
        return SEC_FAIL("the descriptor's .dtype must be SECANT_F64, SECANT_F32, SECANT_F16 or SECANT_BF16");
    SEC_TRY(sec_kernel_signature(kernel, &subject->signature));
    if (!kernel->reference && (kernel->reference_f32 || kernel->reference_backward))
        return SEC_FAIL("the descriptor has a .reference_f32 or a .reference_backward, and no .reference");

    const bool has_only_flag = (kernel->flags & SECANT_TF32) && !kernel->precision;
    SEC_TRY(sec_parse_declared_precision(has_only_flag ? "tf32" : kernel->precision, &subject->declared));

    find_references(subject);
    subject->device = device ? device : &subject->host;
    return sec_device_open(&subject->host, reference_backends, "ref", 1);
}

void sec_subject_close(sec_subject *subject) {
    sec_device_close(&subject->host);
}

bool sec_subject_has_all_inputs(const sec_subject *subject) {
    for (int input = 0; input < subject->signature.inputs; input++)
        if (!subject->given.in[input]) return false;
    return true;
}

const char *sec_subject_tensor_name(const sec_subject *subject, int tensor) {
    if (subject->names && subject->names[tensor]) return subject->names[tensor];
    return subject->signature.tensor[tensor].name;
}
