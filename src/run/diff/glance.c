#include "run/diff/glance.h"

#include "core/compare.h"
#include "core/tensor.h"
#include "run/diff/hypotheses.h"
#include "verify/compare/rearrangement.h"

#include <math.h>

enum { CORNER_ELEMENTS = 1024, MOST_RANK = 4 };

/* The relative error of a sum of squares in double, with room to spare. */
static const double SUM_ERROR = 1e-9;

typedef struct {
    secant_tensor shape;
    double a[CORNER_ELEMENTS];
    double b[CORNER_ELEMENTS];
    double bound[CORNER_ELEMENTS];
} corner;

/* Values that have only changed places, as in a transposition, keep their sum of squares. */
static bool may_be_permuted(const sec_diff_pair *pair, const sec_distance *distance) {
    const sec_tolerance *tolerance = &distance->tolerance;
    const double roundings = tolerance->ulps + (distance->a_dtype != distance->b_dtype);
    const double relative = tolerance->rtol + roundings * sec_diff_precision(distance).eps + SUM_ERROR;

    const long double norm = sqrtl(distance->sum_b_squared);
    const long double allowed = 2 * (relative * norm + tolerance->atol * sqrt((double)pair->a.entry->count));
    const long double a_norm =
        sqrtl(distance->sum_b_squared + 2 * distance->sum_error_times_b + distance->sum_error_squared);
    return fabsl(a_norm - norm) <= allowed && sqrtl(distance->sum_error_squared) > 8 * allowed;
}

static bool read_side(const sec_diff_side *side, const sec_box *box, double *values) {
    long double stored[CORNER_ELEMENTS];
    sec_cursor cursor;
    const bool is_read =
        sec_cursor_open(&cursor, side->file, side->entry) == 0 && sec_cursor_read(&cursor, box, stored) == 0;
    sec_cursor_close(&cursor);

    if (is_read) sec_to_double(values, stored, side->entry->dtype, box->count);
    return is_read;
}

static bool read_corner(const sec_diff_pair *pair, const sec_distance *distance, bool is_far, corner *read) {
    const sec_entry *entry = pair->a.entry;
    const int64_t side = (int64_t)(pow(CORNER_ELEMENTS, 1.0 / entry->rank) + SUM_ERROR);
    sec_box box = {.count = 1};
    for (int axis = 0; axis < entry->rank; axis++) {
        box.size[axis] = SEC_MIN(side, entry->shape[axis]);
        box.start[axis] = is_far ? entry->shape[axis] - box.size[axis] : 0;
        box.count *= box.size[axis];
    }

    read->shape = sec_tensor(NULL, SECANT_F64, entry->rank, box.size);
    if (!read_side(&pair->a, &box, read->a) || !read_side(&pair->b, &box, read->b)) return false;

    const double slack = distance->tolerance.ulps * sec_diff_precision(distance).eps;
    for (int64_t i = 0; i < box.count; i++)
        read->bound[i] = sec_distance_bound(distance, read->b[i], read->b[i]) + slack * fabs(read->b[i]);
    return true;
}

/* A wrong tail or a wrong gate leaves the first or the last place along some axis right. */
static bool has_right_face(const corner *read, bool is_far) {
    const secant_tensor *shape = &read->shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t place = is_far ? shape->shape[axis] - 1 : 0;
        bool is_right = true;
        for (int64_t i = 0; i < secant_count(shape) && is_right; i++)
            if (i / shape->stride[axis] % shape->shape[axis] == place)
                is_right = sec_agree(read->a[i], read->b[i], read->bound[i]);
        if (is_right) return true;
    }
    return false;
}

static bool is_shifted(const corner *read, const sec_distance *distance) {
    const sec_comparison comparison = {
        .shape = &read->shape,
        .got = read->a,
        .expected = read->b,
        .bound = read->bound,
        .precision = sec_diff_precision(distance),
    };
    sec_finding finding = {0};
    return sec_find_shift(&comparison, &finding);
}

bool sec_may_have_pattern(const sec_diff_pair *pair, const sec_distance *distance) {
    const sec_entry *entry = pair->a.entry;
    if (entry->count <= CORNER_ELEMENTS || entry->rank > MOST_RANK || may_be_permuted(pair, distance)) return true;

    corner read;
    if (!read_corner(pair, distance, false, &read)) return false;
    if (has_right_face(&read, false) || is_shifted(&read, distance)) return true;
    return read_corner(pair, distance, true, &read) && has_right_face(&read, true);
}
