#include "verify/case/test_case.h"

#include "core/text.h"

#include <inttypes.h>
#include <math.h>

const char *const sec_value_names[] = {
    [SEC_ORDINARY] = "ordinary",   [SEC_TINY] = "tiny",
    [SEC_LARGE] = "large",         [SEC_SATURATING] = "saturating",
    [SEC_ZEROS] = "zeros",         [SEC_BLANK] = "blank",
    [SEC_TIES] = "ties",           [SEC_REPEATED] = "repeated",
    [SEC_OFFSET] = "offset",       [SEC_NEGATIVE] = "negative",
    [SEC_TINY_GRAD] = "tiny-grad", [SEC_SCALED_GRAD] = "scaled-grad",
    [SEC_MASKED] = "masked",       [SEC_EMPTY] = "empty",
    [SEC_VALUE_KINDS] = NULL,
};

const char *const sec_layout_names[] = {
    [SEC_PACKED] = "packed",
    [SEC_GAPS] = "gaps",
    [SEC_PITCHED] = "pitched",
    [SEC_PERMUTED] = "permuted",
    [SEC_BROADCAST] = "broadcast",
    [SEC_UNALIGNED] = "unaligned",
    [SEC_TRANSPOSED_VIEWS] = "transposed",
    [SEC_EXPANDED] = "expanded",
    [SEC_LAYOUTS] = NULL,
};

sec_case sec_case_default(const sec_signature *signature, uint64_t seed) {
    sec_case test_case = {.seed = seed};
    for (int a = 0; a < signature->attributes; a++) test_case.attribute[a] = signature->attribute[a].choice[0];
    return test_case;
}

bool sec_case_is_valid(const sec_signature *signature, const sec_case *test_case) {
    return sec_check_limits(signature, sec_case_sizes(test_case)) == 0 && sec_case_elements(signature, test_case) >= 0;
}

int64_t sec_case_elements(const sec_signature *signature, const sec_case *test_case) {
    int64_t elements = 0;
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        secant_tensor tensor;
        if (sec_spec_tensor(&signature->tensor[k], sec_case_sizes(test_case), SECANT_F64, &tensor)) return -1;

        /* The sum saturates, so that the next addition cannot overflow. */
        elements = SEC_MIN(elements + secant_count(&tensor), INT64_MAX / 2);
    }
    return elements;
}

static bool bounds_an_index(const sec_signature *signature, int dim) {
    for (int k = 0; k < signature->inputs; k++)
        if (signature->tensor[k].content == SEC_INDEX && sec_extent_uses(&signature->tensor[k].bound, dim)) return true;
    return false;
}

/* Returns the elements of a tensor, times the sizes of the first input's leading dimensions that it lacks. That is the
 * work of applying a weight to each row. */
static double work_as_weight(const sec_signature *signature, const sec_case *test_case, const sec_spec *spec) {
    const sec_spec *first = &signature->tensor[0];
    double work = 1;
    for (int axis = 0; axis < spec->rank; axis++)
        work *= (double)sec_extent_value(&spec->extent[axis], sec_case_sizes(test_case));

    for (int d = 0; d < signature->dims; d++) {
        const int axis = sec_spec_axis(first, d);
        const bool is_leading = axis >= 0 && axis < first->rank - 1 && !bounds_an_index(signature, d);
        if (is_leading && sec_spec_axis(spec, d) < 0) work *= (double)test_case->dim[d];
    }
    return work;
}

/* A dimension that indices select along is looked up, and takes no loop. */
double sec_case_work(const sec_signature *signature, const sec_case *test_case) {
    double work = 1;
    for (int d = 0; d < signature->dims; d++)
        if (!bounds_an_index(signature, d)) work *= (double)test_case->dim[d];

    for (int k = 0; k < signature->inputs; k++)
        work = fmax(work, work_as_weight(signature, test_case, &signature->tensor[k]));
    return work;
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
