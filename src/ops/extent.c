/* Evaluates and inspects extents. */
#include "ops/extent.h"

#include <math.h>

static bool is_push(sec_extent_step step) {
    return step.operation <= SEC_PUSH_ATTRIBUTE;
}

static bool fetch(const sec_extent *extent, sec_extent_step step, sec_sizes sizes, int64_t *value) {
    if (step.operation != SEC_PUSH_ATTRIBUTE) {
        *value = step.operation == SEC_PUSH_DIM ? sizes.dim[step.position] : extent->number[step.position];
        return true;
    }

    const double attribute = sizes.attribute[step.position];
    const bool is_whole = attribute == floor(attribute) && fabs(attribute) < 0x1p62;
    *value = is_whole ? (int64_t)attribute : 0;
    return is_whole;
}

static bool divide(sec_extent_operation operation, int64_t dividend, int64_t divisor, int64_t *result) {
    if (divisor == 0 || dividend == INT64_MIN) return false;

    const int64_t remainder = dividend % divisor;
    const bool was_rounded_up = remainder != 0 && (remainder < 0) != (divisor < 0);
    if (operation == SEC_DIVIDE)
        *result = dividend / divisor - was_rounded_up;
    else
        *result = was_rounded_up ? remainder + divisor : remainder;
    return true;
}

static bool combine(sec_extent_operation operation, int64_t left, int64_t right, int64_t *result) {
    switch (operation) {
    case SEC_ADD: return !__builtin_add_overflow(left, right, result);
    case SEC_SUBTRACT: return !__builtin_sub_overflow(left, right, result);
    case SEC_MULTIPLY: return !__builtin_mul_overflow(left, right, result);
    default: return divide(operation, left, right, result);
    }
}

bool sec_extent_evaluate(const sec_extent *extent, sec_sizes sizes, int64_t *value) {
    int64_t stack[SEC_MOST_EXTENT_STEPS];
    int depth = 0;
    stack[0] = 0;

    for (int s = 0; s < extent->steps; s++) {
        const sec_extent_step step = extent->step[s];
        if (is_push(step)) {
            if (!fetch(extent, step, sizes, &stack[depth])) return false;
            depth++;
        } else {
            if (depth < 2 || !combine(step.operation, stack[depth - 2], stack[depth - 1], &stack[depth - 2]))
                return false;
            depth--;
        }
    }

    *value = stack[0];
    return true;
}

int64_t sec_extent_value(const sec_extent *extent, sec_sizes sizes) {
    int64_t value;
    if (!sec_extent_evaluate(extent, sizes, &value)) return -1;
    return value < 0 ? 0 : value;
}

static bool pushes(const sec_extent *extent, sec_extent_operation operation, int position) {
    for (int s = 0; s < extent->steps; s++)
        if (extent->step[s].operation == operation && extent->step[s].position == position) return true;
    return false;
}

bool sec_extent_uses(const sec_extent *extent, int dim) {
    return pushes(extent, SEC_PUSH_DIM, dim);
}

bool sec_extent_uses_attribute(const sec_extent *extent, int attribute) {
    return pushes(extent, SEC_PUSH_ATTRIBUTE, attribute);
}

int sec_extent_dim(const sec_extent *extent, int64_t *blocks) {
    int dim = -1;
    *blocks = 1;

    for (int s = 0; s < extent->steps; s++) {
        const sec_extent_step step = extent->step[s];
        if (step.operation == SEC_PUSH_NUMBER) {
            if (__builtin_mul_overflow(*blocks, extent->number[step.position], blocks)) return -1;
        } else if (step.operation == SEC_PUSH_DIM && dim < 0) {
            dim = step.position;
        } else if (step.operation != SEC_MULTIPLY) {
            return -1;
        }
    }
    return dim;
}

bool sec_extent_is_dim(const sec_extent *extent, int dim) {
    int64_t blocks;
    return sec_extent_dim(extent, &blocks) == dim && blocks == 1;
}

/* Each dimension and attribute gets another prime. The dimensions then grow together, since a quotient hides a small
 * difference at most sizes. */
bool sec_extents_are_same(const sec_extent *a, const sec_extent *b) {
    enum { NAMES = 16, TRIALS = 64 };

    static const double attributes[NAMES] = {3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59};
    int64_t dims[NAMES] = {101, 103, 107, 109, 113, 127, 131, 137, 139, 149, 151, 157, 163, 167, 173, 179};
    const sec_sizes sizes = {.dim = dims, .attribute = attributes};

    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t of_a = 0;
        int64_t of_b = 0;
        if (sec_extent_evaluate(a, sizes, &of_a) != sec_extent_evaluate(b, sizes, &of_b) || of_a != of_b) return false;
        for (int d = 0; d < NAMES; d++) dims[d] += d + 1;
    }
    return true;
}
