#include "verify/case/user_inputs.h"

#include "core/text.h"

#include <inttypes.h>
#include <math.h>

bool sec_given_tensor(const secant_tensor *given, secant_tensor *tensor, int64_t *count) {
    static const int64_t unset[SECANT_MAX_RANK];
    if (given->dtype < SECANT_F64 || given->dtype > SECANT_I32 || given->rank < 0 || given->rank > SECANT_MAX_RANK ||
        !sec_shape_count(given->shape, given->rank, count))
        return false;
    *tensor = memcmp(given->stride, unset, sizeof unset) == 0
                  ? sec_tensor(given->data, given->dtype, given->rank, given->shape)
                  : *given;
    return true;
}

/* If an extent has one dimension that is not known yet, finds the least size of it that gives `size`. */
static void solve(const sec_signature *signature, int64_t *dims, const sec_extent *extent, int64_t size) {
    int unknown = -1, unknowns = 0;
    for (int d = 0; d < signature->dims; d++)
        if (!dims[d] && sec_extent_uses(extent, d)) unknown = d, unknowns++;
    if (unknowns != 1) return;
    int64_t low = 1, high = INT32_MAX;
    while (low < high) {
        dims[unknown] = (low + high) / 2;
        const int64_t value = sec_extent_value(extent, dims);
        if (value >= 0 && value < size)
            low = dims[unknown] + 1;
        else
            high = dims[unknown];
    }
    dims[unknown] = low;
}

/* Extents that are one plain dimension go first. */
void sec_given_dims(const sec_signature *signature, const sec_given *given, int64_t *dims) {
    int64_t blocks;
    for (int pass = 0; pass < 3; pass++)
        for (int k = 0; k < signature->inputs + signature->outputs; k++) {
            const sec_spec *spec = &signature->tensor[k];
            for (int axis = 0; given[k].rank == spec->rank && axis < spec->rank; axis++)
                if (pass || sec_extent_dim(&spec->extent[axis], &blocks) >= 0)
                    solve(signature, dims, &spec->extent[axis], given[k].shape[axis]);
        }
}

int sec_given_check_shape(const sec_spec *spec, const int64_t *dims, sec_given given) {
    int64_t shape[SECANT_MAX_RANK], count = 0;
    char has[256] = "", needs[256] = "";
    sec_shape_count(given.shape, given.rank, &count);
    bool fits = count && (given.rank == spec->rank || (!spec->rank && count == 1));
    for (int axis = 0; axis < spec->rank; axis++) {
        shape[axis] = sec_extent_value(&spec->extent[axis], dims);
        fits = fits && shape[axis] == given.shape[axis];
    }
    if (fits) return 0;
    sec_append_list(has, sizeof has, given.shape, given.rank);
    sec_append_list(needs, sizeof needs, shape, spec->rank);
    if (given.rank != spec->rank) SEC_PRINT(needs, "%d ax%ss", spec->rank, spec->rank == 1 ? "i" : "e");
    return SEC_FAIL("has the shape %s, where the signature needs %s", has, count ? needs : "at least one element");
}

/* The references index with these values, so they must be in range. */
int sec_given_check_values(const sec_signature *signature, int k, int64_t *dims, const double *x, int64_t count) {
    const sec_spec *spec = &signature->tensor[k];
    const int64_t open = spec->content == SEC_INDEX;
    double top = 0;
    for (int64_t i = 0; i < count; i++) top = fmax(top, fmin(x[i], INT32_MAX));
    solve(signature, dims, &spec->bound, (int64_t)top + open);
    const double most = spec->bound.terms ? (double)(sec_extent_value(&spec->bound, dims) - open) : INT32_MAX;
    for (int64_t i = 0; i < count; i++) {
        const bool is_whole = x[i] == floor(x[i]) && x[i] <= most && (x[i] >= 0 || !spec->bound.terms);
        if (spec->dtype == SECANT_I32 ? !is_whole : isfinite(x[i]) && !sec_spec_allows(spec, x[i]))
            return SEC_FAIL("has %g at element %" PRId64 ", which the signature does not allow", x[i], i);
    }
    return 0;
}
