/* Questions to a parsed signature. */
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

int64_t sec_extent_value(const sec_extent *extent, const int64_t *dims) {
    int64_t sum = 0;
    for (const struct sec_term *term = extent->term; term < extent->term + extent->terms; term++) {
        int64_t product = term->coefficient;
        for (int f = 0; f < term->factors; f++)
            if (__builtin_mul_overflow(product, dims[term->dim[f]], &product)) return -1;
        if (__builtin_add_overflow(sum, product / term->divisor, &sum)) return -1;
    }
    return sum < 0 ? 0 : sum;
}

bool sec_extent_uses(const sec_extent *extent, int dim) {
    for (int t = 0; t < extent->terms; t++)
        for (int f = 0; f < extent->term[t].factors; f++)
            if (extent->term[t].dim[f] == dim) return true;
    return false;
}

int sec_extent_dim(const sec_extent *extent, int64_t *blocks) {
    const struct sec_term *term = extent->term;
    *blocks = term->coefficient;
    return extent->terms == 1 && term->factors == 1 && term->divisor == 1 ? term->dim[0] : -1;
}

int sec_spec_axis(const sec_spec *spec, int dim) {
    for (int axis = 0; axis < spec->rank; axis++)
        if (sec_extent_uses(&spec->extent[axis], dim)) return axis;
    return -1;
}

int sec_spec_tensor(const sec_spec *spec, const int64_t *dims, secant_dtype dtype, secant_tensor *tensor) {
    int64_t shape[SECANT_MAX_RANK], count;
    for (int axis = 0; axis < spec->rank; axis++) {
        shape[axis] = sec_extent_value(&spec->extent[axis], dims);
        if (shape[axis] == 0) return SEC_FAIL("axis %d of %s is empty at this shape", axis, spec->name);
    }
    if (!sec_shape_count(shape, spec->rank, &count))
        return SEC_FAIL("the shape is too large for memory: the size of %s overflows", spec->name);
    if (spec->content == SEC_INDEX || spec->content == SEC_LENGTH) {
        int64_t bound = sec_extent_value(&spec->bound, dims);
        if (bound < 1 || bound > INT32_MAX)
            return SEC_FAIL("the bound of %s is %" PRId64 " at this shape, which int32 indices cannot serve",
                            spec->name, bound);
    }
    *tensor = sec_tensor(NULL, spec->dtype ? spec->dtype : dtype, spec->rank, shape);
    return 0;
}
