#include "verify/case/shapes.h"

#include "core/status.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_WORK = 1 << 22, /* the product of all dimensions, which bounds the arithmetic of most kernels */
    MOST_GROWTH = 512,
    FILLED_LENGTH = 3,    /* that an empty axis is given, so that it has a middle as well as ends */
    NEARBY_SIZES = 64,    /* on each side of a dimension's size, that are tried in order to meet a relation */
    WORK_PER_ELEMENT = 24 /* multiplications that take as long to check as one element does */
};

const int64_t sec_sweep_sizes[] = {1,    2,    3,    4,    5,    7,    8,     9,     13,   15,   16,
                                   17,   31,   32,   33,   63,   64,   65,    97,    127,  128,  129,
                                   255,  256,  257,  385,  511,  512,  513,   1023,  1024, 1025, 2047,
                                   2048, 2049, 4095, 4096, 4097, 8193, 16385, 32769, 65537};
const int sec_sweep_size_count = SEC_COUNT(sec_sweep_sizes);

void sec_resize_dim(const sec_shape_rules *rules, sec_case *test_case, int dim, int64_t size) {
    const int64_t fixed = rules->constraints->dim[dim];
    test_case->dim[dim] = fixed ? fixed : sec_nearest_allowed_size(&rules->signature->dim[dim], size);
}

void sec_shorten_dim(const sec_shape_rules *rules, sec_case *test_case, int dim, int64_t size) {
    sec_resize_dim(rules, test_case, dim, SEC_MAX(size, rules->constraints->short_dim[dim]));
}

/* The least change to one dimension that has been found to meet a relation. */
typedef struct {
    const sec_shape_rules *rules;
    const sec_relation *relation;
    const sec_case *start;
    sec_case best;
    double distance; /* the logarithm of the factor between the two sizes; infinite while none has been found */
} relation_search;

/* Returns whether the relation holds at that size. */
static bool try_size(relation_search *search, int dim, int64_t size) {
    if (size < 1) return false;

    sec_case moved = *search->start;
    sec_resize_dim(search->rules, &moved, dim, size);
    if (!sec_relation_holds(search->relation, sec_case_sizes(&moved))) return false;

    const double distance = fabs(log((double)moved.dim[dim] / (double)search->start->dim[dim]));
    if (distance < search->distance) {
        search->best = moved;
        search->distance = distance;
    }
    return true;
}

/* Doubles or halves a size until the relation holds, and then bisects back to where it starts to. */
static void try_far_sizes(relation_search *search, int dim, double factor) {
    int64_t failing = search->start->dim[dim];
    int64_t holding = (int64_t)((double)failing * factor);
    while (!try_size(search, dim, holding)) {
        if (holding < 1 || holding > INT32_MAX) return;
        failing = holding;
        holding = (int64_t)((double)holding * factor);
    }

    while (llabs(holding - failing) > 1) {
        const int64_t middle = (holding + failing) / 2;
        if (try_size(search, dim, middle))
            holding = middle;
        else
            failing = middle;
    }
}

static void try_sizes_of(relation_search *search, int dim) {
    const int64_t size = search->start->dim[dim];
    for (int64_t step = 1; step <= NEARBY_SIZES; step++) {
        try_size(search, dim, size + step);
        try_size(search, dim, size - step);
        try_size(search, dim, step);
    }

    /* These serve "h%g" and "k=2*d". */
    for (int other = 0; other < search->rules->signature->dims; other++) {
        const int64_t unit = search->start->dim[other];
        try_size(search, dim, (size + unit - 1) / unit * unit);
    }
    try_size(search, dim, sec_extent_value(&search->relation->left, sec_case_sizes(search->start)));
    try_size(search, dim, sec_extent_value(&search->relation->right, sec_case_sizes(search->start)));

    try_far_sizes(search, dim, 2);
    try_far_sizes(search, dim, 0.5);
}

/* Moves one dimension of a relation, if that can meet it, and returns that dimension as a set. */
static sec_dim_set meet_relation(const sec_shape_rules *rules, const sec_relation *relation, sec_case *test_case,
                                 sec_dim_set kept) {
    relation_search search = {.rules = rules, .relation = relation, .start = test_case, .distance = INFINITY};
    for (int d = 0; d < rules->signature->dims; d++) {
        const bool takes_part = sec_extent_uses(&relation->left, d) || sec_extent_uses(&relation->right, d);
        if (takes_part && !(kept & sec_dim_bit(d))) try_sizes_of(&search, d);
    }
    if (isinf(search.distance)) return 0;

    sec_dim_set moved = 0;
    for (int d = 0; d < rules->signature->dims; d++)
        if (search.best.dim[d] != test_case->dim[d]) moved |= sec_dim_bit(d);
    *test_case = search.best;
    return moved;
}

/* Moves one dimension so that an axis has at least a length. Returns whether that could be done. */
static bool lengthen_axis(const sec_shape_rules *rules, const sec_extent *axis, int64_t length, sec_case *test_case,
                          sec_dim_set kept) {
    const sec_relation is_long_enough = {
        .left = *axis,
        .comparator = SEC_AT_LEAST,
        .right = {.steps = 1, .numbers = 1, .step = {{.operation = SEC_PUSH_NUMBER}}, .number = {length}},
    };
    return meet_relation(rules, &is_long_enough, test_case, kept) != 0;
}

static void fill_empty_axes(const sec_shape_rules *rules, sec_case *test_case, sec_dim_set kept) {
    const sec_signature *signature = rules->signature;
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        for (int axis = 0; axis < signature->tensor[k].rank; axis++) {
            const sec_extent *extent = &signature->tensor[k].extent[axis];
            if (sec_extent_value(extent, sec_case_sizes(test_case)) != 0) continue;
            if (!lengthen_axis(rules, extent, FILLED_LENGTH, test_case, kept))
                lengthen_axis(rules, extent, 1, test_case, kept);
        }
    }
}

/* Meeting one relation may break another. That one is then met by another dimension if it can be, so that the two do
 * not undo each other. Returns whether the case is valid. */
static bool meet_relations(const sec_shape_rules *rules, sec_case *test_case, sec_dim_set kept) {
    const sec_signature *signature = rules->signature;
    sec_dim_set moved = 0;
    for (int round = 0; round <= signature->relations; round++) {
        for (int r = 0; r < signature->relations; r++) {
            const sec_relation *relation = &signature->relation[r];
            if (sec_relation_holds(relation, sec_case_sizes(test_case))) continue;

            const sec_dim_set another = meet_relation(rules, relation, test_case, kept | moved);
            moved |= another ? another : meet_relation(rules, relation, test_case, kept);
        }
    }
    return sec_case_is_valid(signature, test_case);
}

static int64_t largest_size(const sec_signature *signature, const sec_case *test_case) {
    int64_t largest = 1;
    for (int d = 0; d < signature->dims; d++) largest = SEC_MAX(largest, test_case->dim[d]);
    return largest;
}

/* Tries each dimension alone at a size past the largest one, and then all of them grown together. */
static bool grow_by(const sec_shape_rules *rules, sec_case *test_case, sec_dim_set kept, int64_t growth) {
    const sec_signature *signature = rules->signature;
    for (int d = 0; d < signature->dims; d++) {
        if (kept & sec_dim_bit(d)) continue;
        sec_case one_grown = *test_case;
        sec_resize_dim(rules, &one_grown, d, largest_size(signature, test_case) + growth);
        if (meet_relations(rules, &one_grown, kept)) {
            *test_case = one_grown;
            return true;
        }
    }

    sec_case all_grown = *test_case;
    for (int d = 0; d < signature->dims; d++)
        if (!(kept & sec_dim_bit(d))) sec_resize_dim(rules, &all_grown, d, test_case->dim[d] + growth);
    if (!meet_relations(rules, &all_grown, kept)) return false;

    *test_case = all_grown;
    return true;
}

bool sec_make_valid(const sec_shape_rules *rules, sec_case *test_case, sec_dim_set kept) {
    if (meet_relations(rules, test_case, kept)) return true;

    sec_case filled = *test_case;
    fill_empty_axes(rules, &filled, kept);
    if (meet_relations(rules, &filled, kept)) {
        *test_case = filled;
        return true;
    }

    for (int64_t growth = 2; growth <= MOST_GROWTH; growth *= 4)
        if (grow_by(rules, test_case, kept, growth)) return true;
    return false;
}

double sec_case_cost(const sec_signature *signature, const sec_case *test_case) {
    return (double)sec_case_elements(signature, test_case) + sec_case_work(signature, test_case) / WORK_PER_ELEMENT;
}

static double product_of_dims(const sec_signature *signature, const sec_case *test_case) {
    double product = 1;
    for (int d = 0; d < signature->dims; d++) product *= (double)test_case->dim[d];
    return product;
}

static bool is_within_budget(const sec_signature *signature, const sec_case *test_case, int64_t budget) {
    return sec_case_elements(signature, test_case) <= budget && product_of_dims(signature, test_case) <= MOST_WORK;
}

/* Halves the largest dimension that can get smaller. Returns whether there was one. */
static bool halve_largest(const sec_shape_rules *rules, sec_case *test_case) {
    sec_case best = *test_case;
    int64_t largest = 0;
    for (int d = 0; d < rules->signature->dims; d++) {
        const int64_t size = test_case->dim[d];
        sec_case halved = *test_case;
        sec_resize_dim(rules, &halved, d, (size + 1) / 2);

        if (size <= largest || halved.dim[d] >= size) continue;

        const bool is_valid = meet_relations(rules, &halved, sec_dim_bit(d));
        if (is_valid && product_of_dims(rules->signature, &halved) < product_of_dims(rules->signature, test_case)) {
            best = halved;
            largest = size;
        }
    }

    *test_case = best;
    return largest > 0;
}

void sec_shrink_to_budget(const sec_shape_rules *rules, sec_case *test_case, int64_t budget) {
    while (!is_within_budget(rules->signature, test_case, budget))
        if (!halve_largest(rules, test_case)) return;
}

void sec_shrink_to_cost(const sec_shape_rules *rules, sec_case *test_case, double cost) {
    while (sec_case_cost(rules->signature, test_case) > cost)
        if (!halve_largest(rules, test_case)) return;
}
