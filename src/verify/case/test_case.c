#include "verify/case/test_case.h"

#include "core/text.h"

#include <inttypes.h>

const char *const sec_value_names[] = {
    [SEC_ORDINARY] = "ordinary", [SEC_TINY] = "tiny",         [SEC_LARGE] = "large",    [SEC_SATURATING] = "saturating",
    [SEC_ZEROS] = "zeros",       [SEC_BLANK] = "blank",       [SEC_TIES] = "ties",      [SEC_REPEATED] = "repeated",
    [SEC_OFFSET] = "offset",     [SEC_NEGATIVE] = "negative", [SEC_VALUE_KINDS] = NULL,
};

const char *const sec_layout_names[] = {
    [SEC_PACKED] = "packed",     [SEC_GAPS] = "gaps",           [SEC_PITCHED] = "pitched",
    [SEC_PERMUTED] = "permuted", [SEC_BROADCAST] = "broadcast", [SEC_UNALIGNED] = "unaligned",
    [SEC_LAYOUTS] = NULL,
};

sec_case sec_case_default(const sec_signature *signature, uint64_t seed) {
    sec_case test_case = {.seed = seed};
    for (int a = 0; a < signature->attributes; a++) test_case.attribute[a] = signature->attribute[a].choice[0];
    return test_case;
}

bool sec_case_is_valid(const sec_signature *signature, const sec_case *test_case) {
    return sec_case_elements(signature, test_case) >= 0;
}

int64_t sec_case_elements(const sec_signature *signature, const sec_case *test_case) {
    int64_t elements = 0;
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        secant_tensor tensor;
        if (sec_spec_tensor(&signature->tensor[k], test_case->dim, SECANT_F64, &tensor)) return -1;

        /* The sum saturates, so that the next addition cannot overflow. */
        elements = SEC_MIN(elements + secant_count(&tensor), INT64_MAX / 2);
    }
    return elements;
}

bool sec_case_same_shape(const sec_case *a, const sec_case *b) {
    return memcmp(a->dim, b->dim, sizeof a->dim) == 0;
}

void sec_case_shape(const sec_signature *signature, const sec_case *test_case, const char *separator, char *text,
                    size_t size) {
    for (int d = 0; d < signature->dims; d++)
        sec_append(text, size, "%s%s=%" PRId64, d ? separator : "", signature->dim[d].name, test_case->dim[d]);
}

void sec_case_attributes(const sec_signature *signature, const sec_case *test_case, char *text, size_t size) {
    const char *separator = "";
    for (int a = 0; a < signature->attributes; a++) {
        const sec_attribute *attribute = &signature->attribute[a];
        const bool has_its_only_value = attribute->choices == 1 && test_case->attribute[a] == attribute->choice[0];
        if (has_its_only_value) continue;

        sec_append(text, size, "%s%s=", separator, attribute->name);
        sec_append_real(text, size, test_case->attribute[a]);
        separator = ",";
    }
}
