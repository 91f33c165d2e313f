/* Turns the spec of a tensor into a shape. */
#include "ops/spec.h"

#include "core/status.h"

#include <inttypes.h>

int sec_spec_axis(const sec_spec *spec, int dim) {
    for (int axis = 0; axis < spec->rank; axis++)
        if (sec_extent_uses(&spec->extent[axis], dim)) return axis;
    return -1;
}

int sec_spec_tensor(const sec_spec *spec, const int64_t *dims, secant_dtype dtype, secant_tensor *tensor) {
    int64_t shape[SECANT_MAX_RANK];
    for (int axis = 0; axis < spec->rank; axis++) {
        shape[axis] = sec_extent_value(&spec->extent[axis], dims);
        if (shape[axis] == 0) return SEC_FAIL("axis %d of %s is empty at this shape", axis, spec->name);
    }

    int64_t count;
    if (!sec_shape_count(shape, spec->rank, &count))
        return SEC_FAIL("the shape is too large for memory: the size of %s overflows", spec->name);

    if (spec->content == SEC_INDEX || spec->content == SEC_LENGTH) {
        const int64_t bound = sec_extent_value(&spec->bound, dims);
        if (bound < 1 || bound > INT32_MAX)
            return SEC_FAIL("the bound of %s is %" PRId64 " at this shape, which int32 indices cannot serve",
                            spec->name, bound);
    }

    *tensor = sec_tensor(NULL, spec->dtype ? spec->dtype : dtype, spec->rank, shape);
    return 0;
}
