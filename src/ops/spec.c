/* Turns the spec of a tensor into a shape. */
#include "ops/spec.h"

#include "core/status.h"

#include <inttypes.h>
#include <math.h>

int sec_spec_axis(const sec_spec *spec, int dim) {
    for (int axis = 0; axis < spec->rank; axis++)
        if (sec_extent_uses(&spec->extent[axis], dim)) return axis;
    return -1;
}

bool sec_specs_have_same_shape(const sec_spec *a, const sec_spec *b) {
    if (a->rank != b->rank) return false;

    for (int axis = 0; axis < a->rank; axis++)
        if (!sec_extents_are_same(&a->extent[axis], &b->extent[axis])) return false;
    return true;
}

static double largest_within_bound(const sec_spec *spec, sec_sizes sizes) {
    const double bound = (double)sec_extent_value(&spec->bound, sizes);
    return spec->content == SEC_INDEX ? bound - 1 : bound;
}

sec_integer_range sec_spec_integers(const sec_spec *spec, sec_sizes sizes) {
    if (spec->content == SEC_MASK) return sec_range_of_integers(SECANT_BOOL);

    sec_integer_range range = sec_range_of_integers(spec->dtype);
    range.least = fmax(range.least, spec->low_open ? floor(spec->low) + 1 : ceil(spec->low));
    range.most = fmin(range.most, spec->high_open ? ceil(spec->high) - 1 : floor(spec->high));
    if (spec->bound.steps == 0) return range;

    if (isinf(spec->low)) range.least = 0;
    range.most = fmin(range.most, largest_within_bound(spec, sizes));
    return range;
}

double sec_spec_ignored_value(const sec_spec *spec, sec_sizes sizes) {
    return spec->ignored_attribute >= 0 ? sizes.attribute[spec->ignored_attribute] : spec->ignored_value;
}

static int check_bound(const sec_spec *spec, sec_sizes sizes) {
    const int64_t bound = sec_extent_value(&spec->bound, sizes);
    if (bound < 1 || fmin(largest_within_bound(spec, sizes), spec->high) > sec_range_of_integers(spec->dtype).most)
        return SEC_FAIL("the bound of %s is %" PRId64 " at this shape, which %s indices cannot serve", spec->name,
                        bound, sec_dtype(spec->dtype)->name);

    const sec_integer_range range = sec_spec_integers(spec, sizes);
    if (range.least > range.most) return SEC_FAIL("no value of %s is allowed at this shape", spec->name);
    return 0;
}

int sec_spec_tensor(const sec_spec *spec, sec_sizes sizes, secant_dtype dtype, secant_tensor *tensor) {
    int64_t shape[SECANT_MAX_RANK];
    for (int axis = 0; axis < spec->rank; axis++) {
        shape[axis] = sec_extent_value(&spec->extent[axis], sizes);
        if (shape[axis] == 0) return SEC_FAIL("axis %d of %s is empty at this shape", axis, spec->name);
        if (shape[axis] < 0)
            return SEC_FAIL("axis %d of %s has no length: it is too large for memory, divides by zero, or uses an "
                            "attribute that is no whole number",
                            axis, spec->name);
    }

    int64_t count;
    if (!sec_shape_count(shape, spec->rank, &count))
        return SEC_FAIL("the shape is too large for memory: the size of %s overflows", spec->name);
    if (spec->bound.steps > 0) SEC_TRY(check_bound(spec, sizes));

    *tensor = sec_tensor(NULL, spec->dtype ? spec->dtype : dtype, spec->rank, shape);
    return 0;
}

bool sec_spec_uses_attribute(const sec_spec *spec, int attribute) {
    for (int axis = 0; axis < spec->rank; axis++)
        if (sec_extent_uses_attribute(&spec->extent[axis], attribute)) return true;

    const bool is_ignored_value = spec->has_ignored_value && spec->ignored_attribute == attribute;
    return is_ignored_value || sec_extent_uses_attribute(&spec->bound, attribute);
}
