/* Looks up the parts of a signature, and holds sizes against its limits. */
#include "ops/signature.h"

#include "core/status.h"

#include <inttypes.h>

int sec_find_dim(const sec_signature *signature, const char *name) {
    for (int d = 0; d < signature->dims; d++)
        if (strcmp(signature->dim[d].name, name) == 0) return d;
    return -1;
}

int sec_find_attribute(const sec_signature *signature, const char *name) {
    for (int a = 0; a < signature->attributes; a++)
        if (strcmp(signature->attribute[a].name, name) == 0) return a;
    return -1;
}

int sec_find_tensor(const sec_signature *signature, const char *name) {
    for (int k = 0; k < signature->inputs + signature->outputs; k++)
        if (strcmp(signature->tensor[k].name, name) == 0) return k;
    return -1;
}

int64_t sec_nearest_allowed_size(const sec_dim *dim, int64_t size) {
    for (int k = 0; k < dim->listed; k++)
        if (dim->listed_size[k] >= size || k == dim->listed - 1) return dim->listed_size[k];

    const int64_t at_least = SEC_MAX(size, dim->min);
    const int64_t rounded_up = (at_least + dim->multiple - 1) / dim->multiple * dim->multiple;
    const int64_t largest = dim->max / dim->multiple * dim->multiple;
    return SEC_MIN(rounded_up, largest);
}

bool sec_relation_holds(const sec_relation *relation, sec_sizes sizes) {
    int64_t left;
    int64_t right;
    if (!sec_extent_evaluate(&relation->left, sizes, &left)) return false;
    if (!sec_extent_evaluate(&relation->right, sizes, &right)) return false;

    switch (relation->comparator) {
    case SEC_LESS: return left < right;
    case SEC_AT_MOST: return left <= right;
    case SEC_EQUAL: return left == right;
    case SEC_UNEQUAL: return left != right;
    case SEC_AT_LEAST: return left >= right;
    case SEC_GREATER: break;
    }
    return left > right;
}

int sec_check_limits(const sec_signature *signature, sec_sizes sizes) {
    for (int d = 0; d < signature->dims; d++) {
        const sec_dim *dim = &signature->dim[d];
        if (sec_nearest_allowed_size(dim, sizes.dim[d]) != sizes.dim[d])
            return SEC_STATUS(SEC_UNSUPPORTED, "%s=%" PRId64 " is outside its limits", dim->name, sizes.dim[d]);
    }

    for (int r = 0; r < signature->relations; r++)
        if (!sec_relation_holds(&signature->relation[r], sizes))
            return SEC_STATUS(SEC_UNSUPPORTED, "the shape lacks %s, and so is outside its limits",
                              signature->relation[r].text);
    return 0;
}
