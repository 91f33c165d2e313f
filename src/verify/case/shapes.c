#include "verify/case/shapes.h"

#include "core/status.h"

enum {
    MOST_WORK = 1 << 22, /* the product of all dimensions, which bounds the arithmetic of most kernels */
    MOST_GROWTH = 512
};

const int64_t sec_sweep_sizes[] = {1,    2,    3,    4,    5,    7,    8,     9,     13,   15,   16,
                                   17,   31,   32,   33,   63,   64,   65,    97,    127,  128,  129,
                                   255,  256,  257,  385,  511,  512,  513,   1023,  1024, 1025, 2047,
                                   2048, 2049, 4095, 4096, 4097, 8193, 16385, 32769, 65537};
const int sec_sweep_size_count = SEC_COUNT(sec_sweep_sizes);

int64_t sec_nearest_allowed_size(const sec_dim *dim, int64_t size) {
    const int64_t at_least = SEC_MAX(size, dim->min);
    const int64_t rounded_up = (at_least + dim->multiple - 1) / dim->multiple * dim->multiple;
    const int64_t largest = dim->max / dim->multiple * dim->multiple;
    return SEC_MIN(rounded_up, largest);
}

void sec_resize_dim(const sec_shape_rules *rules, sec_case *test_case, int dim, int64_t size) {
    const int64_t fixed = rules->constraints->dim[dim];
    test_case->dim[dim] = fixed ? fixed : sec_nearest_allowed_size(&rules->signature->dim[dim], size);
}

/* Tries each dimension alone at a size past the largest one, and then all of them grown together. */
static bool grow_by(const sec_shape_rules *rules, sec_case *test_case, int kept_dim, int64_t growth) {
    const sec_signature *signature = rules->signature;
    int64_t largest = 1;
    for (int d = 0; d < signature->dims; d++) largest = SEC_MAX(largest, test_case->dim[d]);

    for (int d = 0; d < signature->dims; d++) {
        if (d == kept_dim) continue;
        sec_case one_grown = *test_case;
        sec_resize_dim(rules, &one_grown, d, largest + growth);
        if (sec_case_is_valid(signature, &one_grown)) {
            *test_case = one_grown;
            return true;
        }
    }

    sec_case all_grown = *test_case;
    for (int d = 0; d < signature->dims; d++)
        if (d != kept_dim) sec_resize_dim(rules, &all_grown, d, test_case->dim[d] + growth);
    if (!sec_case_is_valid(signature, &all_grown)) return false;

    *test_case = all_grown;
    return true;
}

bool sec_grow_until_valid(const sec_shape_rules *rules, sec_case *test_case, int kept_dim) {
    if (sec_case_is_valid(rules->signature, test_case)) return true;

    for (int64_t growth = 2; growth <= MOST_GROWTH; growth *= 4)
        if (grow_by(rules, test_case, kept_dim, growth)) return true;
    return false;
}

static bool is_within_budget(const sec_signature *signature, const sec_case *test_case, int64_t budget) {
    double work = 1;
    for (int d = 0; d < signature->dims; d++) work *= (double)test_case->dim[d];
    return sec_case_elements(signature, test_case) <= budget && work <= MOST_WORK;
}

/* Halves the largest dimension that can get smaller. Returns whether there was one. */
static bool halve_largest(const sec_shape_rules *rules, sec_case *test_case) {
    sec_case best = *test_case;
    int64_t largest = 0;
    for (int d = 0; d < rules->signature->dims; d++) {
        const int64_t size = test_case->dim[d];
        sec_case halved = *test_case;
        sec_resize_dim(rules, &halved, d, (size + 1) / 2);

        if (size > largest && halved.dim[d] < size && sec_case_is_valid(rules->signature, &halved)) {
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
