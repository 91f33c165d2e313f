/* Subjects, and the plain questions about cases. */
#include "core/text.h"
#include "device/host.h"
#include "ops/op.h"
#include "verify/case/case.h"

#include <inttypes.h>

const char *const sec_value_names[] = {"ordinary", "tiny",     "large",  "saturating", "zeros", "blank",
                                       "ties",     "repeated", "offset", "negative",   NULL};
const char *const sec_layout_names[] = {"packed", "gaps", "pitched", "permuted", "broadcast", "unaligned", NULL};

int sec_subject_open(sec_subject *subject, const secant_kernel *kernel, sec_device *device) {
    static const sec_backend *const plain[] = {&sec_plain_backend, NULL};
    memset(subject, 0, sizeof *subject);
    subject->kernel = *kernel;
    if (!sec_is_kernel_dtype(kernel->dtype))
        return SEC_FAIL("the descriptor's .dtype must be SECANT_F64, SECANT_F32, SECANT_F16 or SECANT_BF16");
    SEC_TRY(sec_kernel_signature(kernel, &subject->signature));
    if (kernel->reference) {
        subject->own = (secant_kernel){.dtype = SECANT_F64, .forward = kernel->reference, .user = kernel->user};
    } else if (kernel->op) {
        subject->plain = sec_op_named(kernel->op, sec_arithmetic(kernel->dtype));
        subject->exact = sec_op_named(kernel->op, kernel->dtype == SECANT_F64 ? SEC_WIDE : SECANT_F64);
        subject->is_fused = sec_op_part(subject->exact);
    }
    subject->device = device ? device : &subject->host;
    return sec_device_open(&subject->host, plain, "ref", 1);
}

void sec_subject_close(sec_subject *subject) { sec_device_close(&subject->host); }

sec_case sec_case_default(const sec_subject *subject, uint64_t seed) {
    sec_case at = {.seed = seed};
    for (int a = 0; a < subject->signature.attributes; a++) at.attribute[a] = subject->signature.attribute[a].choice[0];
    return at;
}

int64_t sec_case_elements(const sec_signature *signature, const int64_t *dims) {
    int64_t elements = 0;
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        secant_tensor tensor;
        if (sec_spec_tensor(&signature->tensor[k], dims, SECANT_F64, &tensor)) return -1;
        elements = SEC_MIN(elements + secant_count(&tensor), INT64_MAX / 2);
    }
    return elements;
}

void sec_case_shape(const sec_signature *signature, const sec_case *at, const char *separator, char *text,
                    size_t size) {
    for (int d = 0; d < signature->dims; d++)
        sec_append(text, size, "%s%s=%" PRId64, d ? separator : "", signature->dim[d].name, at->dim[d]);
}

void sec_case_attributes(const sec_signature *signature, const sec_case *at, char *text, size_t size) {
    for (int a = 0, listed = 0; a < signature->attributes; a++) {
        const sec_attribute *attribute = &signature->attribute[a];
        if (attribute->choices == 1 && at->attribute[a] == attribute->choice[0]) continue;
        sec_append(text, size, "%s%s=", listed++ ? "," : "", attribute->name);
        sec_append_real(text, size, at->attribute[a]);
    }
}
