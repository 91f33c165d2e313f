#include "verify/checks/tie_groups.h"

#include <math.h>
#include <stdlib.h>

/* Along each axis, a cell is as long as the axis, or at most this long. */
enum { WIDEST_WINDOW = 4 };

/* The fraction of a tie's largest gain that may be left over, since the moves that break ties change gradients too. */
static const double MOST_LEFT_OVER = 0.01;

static int by_value_and_cell(const void *a, const void *b) {
    const sec_tied_element *first = a;
    const sec_tied_element *second = b;
    if (first->value != second->value) return first->value < second->value ? -1 : 1;
    return (first->cell > second->cell) - (first->cell < second->cell);
}

void sec_sort_into_ties(sec_tie all) {
    qsort(all.first, (size_t)(all.end - all.first), sizeof *all.first, by_value_and_cell);
}

sec_tie sec_tie_at(sec_tie all, sec_tied_element *first) {
    sec_tie tie = {.first = first, .end = first};
    while (tie.end < all.end && by_value_and_cell(tie.end, first) == 0) tie.end++;
    return tie;
}

static bool adds_up_to_nothing(sec_tie tie, const double *gain, double least) {
    double sum = 0;
    double largest = 0;
    for (const sec_tied_element *member = tie.first; member < tie.end; member++) {
        sum += member->sign * gain[member->position];
        largest = fmax(largest, fabs(gain[member->position]));
    }
    return fabs(sum) <= fmax(MOST_LEFT_OVER * largest, least);
}

bool sec_tie_keeps_gradient(sec_tie tie, const sec_tie_flow *flow) {
    for (int k = 0; k < SEC_GAIN_SUMS; k++)
        if (!adds_up_to_nothing(tie, flow->gain[k], flow->least)) return false;
    return true;
}

/* `widths` has the length of a cell along each axis. */
static void sort_into_cells(sec_tie all, const secant_tensor *shape, const int64_t *widths) {
    for (sec_tied_element *element = all.first; element < all.end; element++) {
        element->cell = 0;
        for (int axis = 0; axis < shape->rank; axis++) {
            const int64_t place = element->position / shape->stride[axis] % shape->shape[axis];
            element->cell += place / widths[axis] * shape->stride[axis];
        }
    }
    sec_sort_into_ties(all);
}

static bool all_keep_gradient(sec_tie all, const sec_tie_flow *flow) {
    SEC_EACH_TIE (tie, all)
        if (!sec_tie_keeps_gradient(tie, flow)) return false;
    return true;
}

/* Random moves may never let one -a win among many a, so the shift is asked too. */
static bool all_keep_gradient_in_shift(sec_tie all, const sec_tie_flow *flow) {
    SEC_EACH_TIE (tie, all)
        if (!adds_up_to_nothing(tie, flow->gain_by_shift, flow->least)) return false;
    return true;
}

static void divide_cells_by_sign(sec_tie all) {
    for (sec_tied_element *element = all.first; element < all.end; element++)
        element->cell = 2 * element->cell + (element->sign < 0);
    sec_sort_into_ties(all);
}

void sec_divide_ties(sec_tie all, const secant_tensor *shape, const sec_tie_flow *flow) {
    int64_t widths[SECANT_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++) widths[axis] = shape->shape[axis];

    for (int axis = 0; axis < shape->rank; axis++) {
        for (int64_t width = 1; width <= WIDEST_WINDOW && width < shape->shape[axis]; width++) {
            widths[axis] = width;
            sort_into_cells(all, shape, widths);
            if (all_keep_gradient(all, flow)) break;
            widths[axis] = shape->shape[axis];
        }
    }

    sort_into_cells(all, shape, widths);
    divide_cells_by_sign(all);
    if (!all_keep_gradient(all, flow) || !all_keep_gradient_in_shift(all, flow)) sort_into_cells(all, shape, widths);
}
