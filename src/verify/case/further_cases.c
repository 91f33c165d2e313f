#include "verify/case/further_cases.h"

#include "core/random.h"
#include "verify/case/case_list.h"

#include <stdlib.h>

/* A case's cost is drawn evenly on a logarithmic scale, between these powers of two. */
static const double LEAST_COST_BITS = 10;
static const double MOST_COST_BITS = 25;

/* A dimension's size is drawn likewise, from 1 up to this power of two, or less if their product could overflow. */
static const double MOST_SIZE_BITS = 21;
static const double MOST_BITS_IN_ALL = 72;

/* Larger cases are only packed, and have finite differences with fewer directions. */
enum { MODEST_ELEMENTS = 100000 };

/* What the draws of one case are for, as indices of its hash. The dimensions follow. */
enum { COST_DRAW, VALUES_DRAW, LAYOUT_DRAW, FIRST_DIM_DRAW };

/* A third of the sizes fill a tile, a third lie next to one that does, and the rest lie anywhere. */
static int64_t near_a_tile(int64_t size, uint64_t draw) {
    int64_t tile = 1;
    while (4 * tile < size && tile < 256) tile *= 2;

    const int64_t aligned = size / tile * tile;
    if (draw % 3 == 0) return aligned;
    return draw % 3 == 1 ? SEC_MAX(1, aligned + (int64_t)(draw / 3 % 2) * 2 - 1) : size;
}

static bool draw_shape(const sec_case_list *list, uint64_t key, double cost, sec_case *test_case) {
    const sec_signature *signature = list->signature;
    const double most_bits = fmin(MOST_SIZE_BITS, MOST_BITS_IN_ALL / SEC_MAX(signature->dims, 1));
    for (int d = 0; d < signature->dims; d++) {
        const uint64_t draw = sec_hash(key, FIRST_DIM_DRAW + (uint64_t)d);
        sec_resize_dim(&list->rules, test_case, d, (int64_t)exp2(most_bits * sec_hash_fraction(draw)));
    }
    if (!sec_make_valid(&list->rules, test_case, 0)) return false;
    sec_shrink_to_cost(&list->rules, test_case, cost);

    for (int d = 0; d < signature->dims; d++)
        sec_resize_dim(&list->rules, test_case, d, near_a_tile(test_case->dim[d], sec_hash(~key, (uint64_t)d)));
    return sec_make_valid(&list->rules, test_case, 0);
}

static void draw_values_and_layout(const sec_subject *subject, uint64_t key, sec_case *test_case) {
    const uint64_t values = sec_hash(key, VALUES_DRAW) % (2 * (uint64_t)SEC_VALUE_KINDS);
    if (values < SEC_VALUE_KINDS && sec_values_apply(subject, (sec_value_kind)values))
        test_case->values = (sec_value_kind)values;

    const uint64_t layout = sec_hash(key, LAYOUT_DRAW) % (2 * (uint64_t)SEC_LAYOUTS);
    if (layout < SEC_LAYOUTS && !test_case->is_at_model_size && sec_promises_layout(subject, (sec_layout)layout))
        test_case->layout = (sec_layout)layout;
}

bool sec_further_case(const sec_subject *subject, const sec_constraints *constraints, int64_t number, double most_cost,
                      sec_case *test_case) {
    sec_case_list list = sec_case_list_start(subject, constraints);
    const uint64_t key = sec_hash(~constraints->seed, (uint64_t)number);
    const double cost_bits =
        LEAST_COST_BITS + (MOST_COST_BITS - LEAST_COST_BITS) * sec_hash_fraction(sec_hash(key, COST_DRAW));

    sec_case drawn = sec_draw_case(&list, number);
    if (!draw_shape(&list, key, fmin(exp2(cost_bits), most_cost), &drawn)) return false;
    drawn.is_at_model_size = sec_case_elements(list.signature, &drawn) > MODEST_ELEMENTS;
    draw_values_and_layout(subject, key, &drawn);

    /* The list applies the user's constraints. */
    sec_add_case_in_round(&list, drawn, 1);
    if (list.count > 0) *test_case = list.cases[0];
    test_case->seed = constraints->seed + (uint64_t)number;

    free(list.cases);
    return list.count > 0;
}
