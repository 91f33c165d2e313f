#include "verify/compare/region.h"

#include "core/text.h"
#include "verify/compare/factor.h"
#include "verify/compare/rearrangement.h"

#include <inttypes.h>

enum {
    MOST_GATES = 8,
    LSTM_GATES = 4,
    NARROWEST_VECTOR = 4, /* elements */
    LEAST_RIGHT_BEFORE_TAIL = 3
};

/* The fraction of a region's informative elements that must be wrong, for the region to count as wrong. */
static const double WRONG_REGION = 0.5;
static const double WRONG_TAIL = 0.8;

/* A way through a tensor that gives each element a place: along one axis, or through all elements in memory order. */
typedef struct {
    int64_t size;
    int64_t stride;
    char name[80];
} traversal;

static traversal along_axis(const sec_comparison *comparison, int axis) {
    traversal along = {.size = comparison->shape->shape[axis], .stride = comparison->shape->stride[axis]};
    SEC_PRINT(along.name, "along axis %d", axis);
    if (comparison->axis_name[axis]) SEC_APPEND(along.name, " (%s)", comparison->axis_name[axis]);
    return along;
}

static traversal in_memory_order(const sec_comparison *comparison) {
    return (traversal){.size = secant_count(comparison->shape), .stride = 1, .name = "in memory"};
}

static int64_t place_of(const traversal *along, int64_t position) {
    return position / along->stride % along->size;
}

typedef struct {
    int64_t first_wrong;
    int64_t last_wrong;
    int64_t first_right; /* of the informative elements */
} wrong_places;

static wrong_places find_wrong_places(const sec_comparison *comparison, const traversal *along) {
    const int64_t count = secant_count(comparison->shape);
    wrong_places places = {.first_wrong = along->size, .last_wrong = -1, .first_right = along->size};
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = place_of(along, i);
        if (sec_is_wrong(comparison, i)) {
            places.first_wrong = SEC_MIN(places.first_wrong, place);
            places.last_wrong = SEC_MAX(places.last_wrong, place);
        } else if (sec_is_informative(comparison, i)) {
            places.first_right = SEC_MIN(places.first_right, place);
        }
    }
    return places;
}

/* Returns the fraction that is wrong of the informative elements whose places are from `first` up to `end`. */
static double wrong_fraction(const sec_comparison *comparison, const traversal *along, int64_t first, int64_t end) {
    const int64_t count = secant_count(comparison->shape);
    double wrong = 0;
    double informative = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = place_of(along, i);
        if (place < first || place >= end) continue;
        wrong += sec_is_wrong(comparison, i);
        informative += sec_is_informative(comparison, i);
    }
    return informative ? wrong / informative : 0;
}

/* Adds to a diagnosis what the wrong elements have in common, if they are all zero or all off by one factor. */
static void append_common_factor(const sec_comparison *comparison, const sec_element_counts *counts,
                                 sec_finding *finding) {
    const sec_factor factor = sec_fit_factor(comparison, SEC_WRONG_ELEMENTS);
    if (!factor.fits) return;

    if (factor.value == 0)
        SEC_APPEND(finding->why, ", and zero");
    else if (counts->wrong > 2 && sec_is_float(comparison->shape->dtype))
        SEC_APPEND(finding->why, ", by a factor of %.5g", factor.value);
}

/* Each gate must be either mostly wrong or wholly right, and there must be some of both. */
static bool find_wrong_gates_along(const sec_comparison *comparison, int axis, sec_finding *finding) {
    const traversal along = along_axis(comparison, axis);
    const int64_t gates = comparison->gates[axis];
    const int64_t width = along.size / gates;

    int64_t wrong_gates = 0;
    int64_t right_gates = 0;
    char list[64] = "";
    for (int64_t gate = 0; gate < gates; gate++) {
        const double fraction = wrong_fraction(comparison, &along, gate * width, (gate + 1) * width);
        if (fraction == 0) right_gates++;
        if (fraction <= WRONG_REGION) continue;

        SEC_APPEND(list, "%s%" PRId64, wrong_gates ? " and " : "", gate);
        if (gates == LSTM_GATES && !comparison->has_unnamed_gates) SEC_APPEND(list, " (%c)", "ifgo"[gate]);
        wrong_gates++;
    }
    if (wrong_gates == 0 || right_gates == 0 || wrong_gates + right_gates < gates) return false;

    const char *noun = wrong_gates == 1 ? "block" : "blocks";
    const char *verb = wrong_gates == 1 ? "is" : "are";
    sec_finding_why(finding, SEC_GATE, width > 1 ? SEC_CERTAIN : SEC_LIKELY,
                    "of the %" PRId64 " gate blocks %s, only %s %s %s wrong", gates, along.name, noun, list, verb);
    return true;
}

bool sec_find_wrong_gates(const sec_comparison *comparison, const sec_element_counts *counts, sec_finding *finding) {
    for (int axis = 0; axis < comparison->shape->rank; axis++) {
        const int64_t gates = comparison->gates[axis];
        if (gates < 2 || gates > MOST_GATES) continue;
        if (sec_find_permutation(comparison, axis, (int)gates, finding)) return true;

        if (counts->right > 0 && find_wrong_gates_along(comparison, axis, finding)) {
            append_common_factor(comparison, counts, finding);
            return true;
        }
    }
    return false;
}

static bool find_wrong_steps_along(const sec_comparison *comparison, const traversal *time, sec_finding *finding) {
    const wrong_places places = find_wrong_places(comparison, time);
    const int64_t first = places.first_wrong;
    const int64_t last = places.last_wrong;
    const bool spans_all_steps = first == 0 && last == time->size - 1;
    if (spans_all_steps || wrong_fraction(comparison, time, first, last + 1) <= WRONG_REGION) return false;

    const sec_confidence confidence = time->size > 2 ? SEC_CERTAIN : SEC_LIKELY;
    if (first == last)
        sec_finding_why(finding, SEC_TIMESTEP, confidence, "only time step %" PRId64 " of %" PRId64 " is wrong", first,
                        time->size);
    else
        sec_finding_why(finding, SEC_TIMESTEP, confidence,
                        "time steps %" PRId64 " to %" PRId64 " of %" PRId64 " are wrong, and the rest right", first,
                        last, time->size);
    return true;
}

bool sec_find_wrong_time_steps(const sec_comparison *comparison, const sec_element_counts *counts,
                               sec_finding *finding) {
    if (counts->right == 0) return false;

    for (int axis = 0; axis < comparison->shape->rank; axis++) {
        if (!comparison->is_time[axis]) continue;
        const traversal time = along_axis(comparison, axis);
        if (find_wrong_steps_along(comparison, &time, finding)) {
            append_common_factor(comparison, counts, finding);
            return true;
        }
    }
    return false;
}

static bool find_tail_along(const sec_comparison *comparison, const sec_element_counts *counts, const traversal *along,
                            sec_finding *finding) {
    const wrong_places places = find_wrong_places(comparison, along);
    const int64_t start = places.first_wrong;
    const int64_t length = along->size - start;
    if (places.first_right >= start) return false;

    /* A tail that is longer than the part before it must start where a vector or a block could end. */
    if (length > start && start % NARROWEST_VECTOR != 0) return false;
    if (wrong_fraction(comparison, along, start, along->size) < WRONG_TAIL) return false;

    const sec_confidence confidence = counts->right >= LEAST_RIGHT_BEFORE_TAIL ? SEC_CERTAIN : SEC_POSSIBLE;
    sec_finding_why(finding, SEC_TAIL, confidence,
                    "%s, the first %" PRId64 " places are right and the last %" PRId64 " wrong", along->name, start,
                    length);
    append_common_factor(comparison, counts, finding);
    return true;
}

bool sec_find_wrong_tail(const sec_comparison *comparison, const sec_element_counts *counts, sec_finding *finding) {
    if (counts->right == 0) return false;

    for (int axis = comparison->shape->rank - 1; axis >= 0; axis--) {
        const traversal along = along_axis(comparison, axis);
        if (find_tail_along(comparison, counts, &along, finding)) return true;
    }

    const traversal memory = in_memory_order(comparison);
    return find_tail_along(comparison, counts, &memory, finding);
}
