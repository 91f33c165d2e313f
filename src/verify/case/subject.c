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
    subject->is_softmax = sec_op_traits_of(kernel->op).takes_logits;

    if (kernel->reference) {
        find_user_references(subject);
    } else if (kernel->op) {
        const secant_dtype wide = kernel->dtype == SECANT_F64 ? SEC_WIDE : SECANT_F64;
        subject->wide_reference = sec_op_named(kernel->op, wide);
        subject->native_reference = sec_op_named(kernel->op, sec_compute_dtype(kernel->dtype));
        subject->is_fused = sec_op_traits_of(kernel->op).fuses != NULL;
        subject->is_built_in_reference = kernel->forward == sec_op_named(kernel->op, SECANT_F64)->forward;
    }
}

/* Gives each tensor the dtype in which a reference gets it, and the contract that a reference keeps. */
static void suit_reference(sec_signature *signature) {
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        sec_spec *spec = &signature->tensor[k];
        if (sec_is_fp8(spec->dtype)) spec->constant = true;
        spec->dtype = spec->reference_dtype;
        spec->sparse = false;
        spec->accumulates = false;
    }
    signature->aliases = 0;
}

int sec_absent_pass(const secant_call *call) {
    (void)call;
    return SECANT_UNSUPPORTED;
}

int sec_subject_open(sec_subject *subject, const secant_kernel *kernel, sec_device *device) {
    static const sec_backend *const reference_backends[] = {&sec_all_references_backend, NULL};

    memset(subject, 0, sizeof *subject);
    subject->kernel = *kernel;
    if (!sec_is_kernel_dtype(kernel->dtype))
        return SEC_FAIL("the descriptor's .dtype must be SECANT_F64, SECANT_F32, SECANT_F16 or SECANT_BF16; a tensor "
                        "gets any other dtype in the signature, as in x[n]:i8");
    SEC_TRY(sec_kernel_signature(kernel, &subject->signature));
    if (!kernel->reference && (kernel->reference_f32 || kernel->reference_backward))
        return SEC_FAIL("the descriptor has a .reference_f32 or a .reference_backward, and no .reference");

    SEC_TRY(sec_parse_declared_precision(sec_precision_declared_by(kernel), &subject->declared));

    find_references(subject);
    if (subject->is_built_in_reference && device) suit_reference(&subject->signature);
    subject->device = device ? device : &subject->host;
    return sec_device_open(&subject->host, reference_backends, "ref", 1);
}

/* It need only be as exact as the kernel's arithmetic. Many references have parts that compute in f32. */
int sec_subject_of_reference(sec_subject *subject, const sec_subject *original) {
    memset(subject, 0, sizeof *subject);
    subject->kernel = original->user_reference;
    subject->signature = original->signature;
    subject->device = (sec_device *)&original->host;

    suit_reference(&subject->signature);
    return sec_parse_declared_precision(original->kernel.dtype == SECANT_F64 ? "" : "f32", &subject->declared);
}

void sec_subject_close(sec_subject *subject) {
    sec_device_close(&subject->host);
}

bool sec_subject_has_all_inputs(const sec_subject *subject) {
    for (int input = 0; input < subject->signature.inputs; input++)
        if (!subject->given.in[input]) return false;
    return true;
}

bool sec_subject_has_any_input(const sec_subject *subject) {
    for (int input = 0; input < subject->signature.inputs; input++)
        if (subject->given.in[input]) return true;
    return false;
}

const char *sec_subject_tensor_name(const sec_subject *subject, int tensor) {
    if (subject->names && subject->names[tensor]) return subject->names[tensor];
    return subject->signature.tensor[tensor].name;
}
