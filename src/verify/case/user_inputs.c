#include "verify/case/user_inputs.h"

#include "core/text.h"

#include <inttypes.h>
#include <math.h>

bool sec_accept_user_tensor(const secant_tensor *given, secant_tensor *tensor) {
    static const int64_t unset_strides[SECANT_MAX_RANK];
    int64_t count;
    if (!sec_is_tensor_dtype(given->dtype)) return false;
    if (given->rank < 0 || given->rank > SECANT_MAX_RANK) return false;
    if (!sec_shape_count(given->shape, given->rank, &count)) return false;

    const bool has_strides = memcmp(given->stride, unset_strides, sizeof unset_strides) != 0;
    *tensor = has_strides ? *given : sec_tensor(given->data, given->dtype, given->rank, given->shape);
    return true;
}

/* If an extent has exactly one dimension that is still 0, sets that to the least size at which the extent reaches
 * `size`. It is found by bisection. */
static void solve_extent(const sec_signature *signature, sec_constraints *constraints, const sec_extent *extent,
                         int64_t size) {
    int64_t *dims = constraints->dim;
    int unknown = 0;
    int unknowns = 0;
    for (int d = 0; d < signature->dims; d++) {
        if (dims[d] != 0 || !sec_extent_uses(extent, d)) continue;
        unknown = d;
        unknowns++;
    }
    if (unknowns != 1) return;

    int64_t low = 1;
    int64_t high = INT32_MAX;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        dims[unknown] = middle;
        const int64_t value = sec_extent_value(extent, sec_fixed_sizes(constraints));
        const bool has_overflowed = value < 0;
        if (has_overflowed || value >= size)
            high = middle;
        else
            low = middle + 1;
    }
    dims[unknown] = low;
}

typedef enum { SIMPLE_EXTENTS, ALL_EXTENTS } extent_choice;

static void solve_extents(const sec_signature *signature, const sec_user_shape *shapes, extent_choice choice,
                          sec_constraints *constraints) {
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        const sec_spec *spec = &signature->tensor[k];
        if (!shapes[k].is_present || shapes[k].rank != spec->rank) continue;

        for (int axis = 0; axis < spec->rank; axis++) {
            int64_t blocks;
            const bool is_simple = sec_extent_dim(&spec->extent[axis], &blocks) >= 0;
            if (is_simple || choice == ALL_EXTENTS)
                solve_extent(signature, constraints, &spec->extent[axis], shapes[k].shape[axis]);
        }
    }
}

static void fix_attributes_of(const sec_signature *signature, const sec_spec *spec, sec_constraints *constraints) {
    for (int a = 0; a < signature->attributes; a++) {
        if (constraints->has_attribute[a] || !sec_spec_uses_attribute(spec, a)) continue;
        constraints->has_attribute[a] = true;
        constraints->attribute[a] = signature->attribute[a].choice[0];
    }
}

/* A simple extent, such as 4*h, has one solution, so those go first. The others get two rounds, since solving one of
 * them can leave an earlier one with a single unknown. */
void sec_infer_dims(const sec_signature *signature, const sec_user_shape *shapes, sec_constraints *constraints) {
    for (int k = 0; k < signature->inputs + signature->outputs; k++)
        if (shapes[k].is_present) fix_attributes_of(signature, &signature->tensor[k], constraints);

    solve_extents(signature, shapes, SIMPLE_EXTENTS, constraints);
    solve_extents(signature, shapes, ALL_EXTENTS, constraints);
    solve_extents(signature, shapes, ALL_EXTENTS, constraints);
}

int sec_check_user_shape(const sec_spec *spec, sec_sizes sizes, sec_user_shape given) {
    int64_t count = 0;
    sec_shape_count(given.shape, given.rank, &count);

    int64_t needed[SECANT_MAX_RANK];
    for (int axis = 0; axis < spec->rank; axis++) needed[axis] = sec_extent_value(&spec->extent[axis], sizes);

    const bool has_rank = given.rank == spec->rank;
    bool matches = has_rank && count > 0;
    for (int axis = 0; has_rank && axis < spec->rank; axis++)
        if (needed[axis] != given.shape[axis]) matches = false;

    const bool serves_as_scalar = spec->rank == 0 && count == 1;
    if (matches || serves_as_scalar) return 0;

    char has[256] = "";
    char needs[256] = "";
    sec_append_list(has, sizeof has, given.shape, given.rank);
    if (count == 0)
        SEC_PRINT(needs, "at least one element");
    else if (!has_rank)
        SEC_PRINT(needs, "%d %s", spec->rank, spec->rank == 1 ? "axis" : "axes");
    else
        sec_append_list(needs, sizeof needs, needed, spec->rank);
    return SEC_FAIL("has the shape %s, where the signature needs %s", has, needs);
}

static bool is_ignored(const sec_spec *spec, sec_sizes sizes, double value) {
    return spec->has_ignored_value && value == sec_spec_ignored_value(spec, sizes);
}

/* The references index memory with integers, so those must be in range. NaN and Inf pass as floats. */
static bool is_allowed(const sec_spec *spec, sec_integer_range range, double value) {
    if (!sec_spec_has_integer_dtype(spec)) return !isfinite(value) || sec_spec_allows(spec, value);
    return value == floor(value) && value >= range.least && value <= range.most;
}

int sec_check_user_values(const sec_signature *signature, int input, sec_constraints *constraints, const double *values,
                          int64_t count) {
    const sec_spec *spec = &signature->tensor[input];
    const sec_sizes sizes = sec_fixed_sizes(constraints);
    const int64_t gap_to_bound = spec->content == SEC_INDEX ? 1 : 0; /* a length may equal its bound */

    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        if (!is_ignored(spec, sizes, values[i])) largest = fmax(largest, fmin(values[i], INT32_MAX));
    solve_extent(signature, constraints, &spec->bound, (int64_t)largest + gap_to_bound);

    /* A mask that the user gives may hold weights. */
    const sec_integer_range range =
        spec->content == SEC_MASK ? sec_range_of_integers(spec->dtype) : sec_spec_integers(spec, sizes);
    for (int64_t i = 0; i < count; i++)
        if (!is_allowed(spec, range, values[i]) && !is_ignored(spec, sizes, values[i]))
            return SEC_FAIL("has %g at element %" PRId64 ", which the signature does not allow", values[i], i);
    return 0;
}
