#include "verify/case/sweep.h"

#include "core/random.h"
#include "verify/case/model_sizes.h"

#include <inttypes.h>
#include <stdlib.h>

/* Budgets of a case, in elements of all tensors together. */
enum { MEDIUM_CASE = 40000, LARGE_CASE = 300000, THOROUGH_CASE = 2 * LARGE_CASE, TIMED_CASE = 8 * LARGE_CASE };

/* Limits can tie a dimension to others, so that even one which is always reached is too costly. */
enum { MOST_SWEPT_ELEMENTS = 1 << 23, MOST_SWEPT_WORK = 1 << 26 };

/* Sizes of a dimension. */
enum {
    ALWAYS_REACHED = 1025,     /* every dimension is swept this far, on a much larger budget */
    ALWAYS_REACHED_FUSED = 65, /* the same in a fused op, whose layers are also swept alone */
    STRESSED_LONG_SIZE = 129,  /* one dimension at this size gets every kind of values */
    STRESSED_SHORT_SIZE = 4,   /* so do all dimensions together at this size */
    JOINT_LAYOUT_SIZE = 16,    /* all dimensions together at this size get every layout */
    LARGE_VECTOR = 131075,     /* of the large case, if there is one dimension */
    LARGE_SIDE = 1031,         /* of the large case otherwise, before it is cut to its budget */
    TIMED_VECTOR = 1 << 20,
    TIMED_SIDE = 512,
    LARGEST_RANDOM_SIZE = 200,
    RANDOM_SWEEP_SIZES = 26 /* a random shape may also take one of the first so many sweep sizes */
};

/* Numbers of cases. A round is the same cases again, with fresh random values. */
enum {
    RANDOM_SHAPES = 8,
    THOROUGH_RANDOM_SHAPES = 60,
    THOROUGH_STRESS_EVERY = 10, /* of the random shapes */
    THOROUGH_ROUNDS = 4,
    FIXED_SHAPE_ROUNDS = 4,
    THOROUGH_FIXED_SHAPE_ROUNDS = 8
};

static int64_t elements_of(const sec_case_list *list, const sec_case *test_case) {
    return sec_case_elements(list->signature, test_case);
}

static sec_case new_case(const sec_case_list *list) {
    return sec_draw_case(list, list->count);
}

/* Returns whether a dimension is the last axis of some tensor. With several dimensions, vectors do not count. */
static bool is_innermost(const sec_signature *signature, int dim) {
    const int least_rank = signature->dims > 1 ? 2 : 1;
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        const sec_spec *spec = &signature->tensor[k];
        if (spec->rank >= least_rank && sec_extent_uses(&spec->extent[spec->rank - 1], dim)) return true;
    }
    return false;
}

/* Returns the first case. Its dimensions differ, so that a kernel cannot confuse two of them unnoticed, and the
 * innermost ones take a vector loop through both its body and its remainder. */
static sec_case base_case(const sec_case_list *list) {
    static const int64_t inner_sizes[] = {19, 13, 11, 10, 14, 9, 12, 15};
    static const int64_t outer_sizes[] = {5, 3, 7, 6, 4, 3, 2, 2};

    sec_case base = sec_case_default(list->signature, 0);
    sec_apply_fixed_attributes(list->signature, list->constraints, &base);

    int inner = 0;
    int outer = 0;
    for (int d = 0; d < list->signature->dims; d++) {
        if (is_innermost(list->signature, d)) {
            sec_resize_dim(&list->rules, &base, d, inner_sizes[inner % SEC_COUNT(inner_sizes)]);
            inner++;
        } else {
            sec_resize_dim(&list->rules, &base, d, outer_sizes[outer % SEC_COUNT(outer_sizes)]);
            outer++;
        }
    }

    if (sec_make_valid(&list->rules, &base, 0)) sec_shrink_to_budget(&list->rules, &base, SEC_SMALL_CASE);

    const int64_t *served = list->constraints->first_dim;
    if (served[0]) memcpy(base.dim, served, sizeof base.dim);
    base.worth = SEC_ESSENTIAL_CASE;
    return base;
}

static void add_example(sec_case_list *list, sec_case base) {
    const int64_t *example = list->constraints->example_dim;
    if (!example[0]) return;

    for (int d = 0; d < list->signature->dims; d++) sec_resize_dim(&list->rules, &base, d, example[d]);
    base.is_at_model_size = elements_of(list, &base) > MEDIUM_CASE;
    if (sec_case_is_valid(list->signature, &base)) sec_add_case(list, base);
}

static void add_value_kinds(sec_case_list *list, sec_case test_case, int round, sec_value_kind first,
                            sec_value_kind end) {
    for (sec_value_kind kind = first; kind < end; kind++) {
        if (!sec_values_apply(list->subject, kind)) continue;
        test_case.values = kind;

        const bool keeps_attributes = list->is_shape_fixed || kind == SEC_ORDINARY;
        sec_add_case_in_round(list, keeps_attributes ? test_case : sec_with_random_attributes(list, test_case), round);
    }
}

/* Adds a shape with ordinary values, and with each stress of all the inputs. */
static void add_each_value_kind(sec_case_list *list, sec_case test_case, int round) {
    add_value_kinds(list, test_case, round, SEC_ORDINARY, SEC_TINY_GRAD);
}

static void add_each_other_layout(sec_case_list *list, sec_case test_case) {
    for (sec_layout layout = SEC_PACKED + 1; layout < SEC_LAYOUTS; layout++) {
        test_case.layout = layout;
        if (sec_promises_layout(list->subject, layout)) sec_add_case(list, test_case);
    }
}

static void add_with_attributes(sec_case_list *list, sec_case test_case) {
    sec_apply_fixed_attributes(list->signature, list->constraints, &test_case);
    if (sec_make_valid(&list->rules, &test_case, 0)) sec_add_case(list, test_case);
}

/* One attribute may matter only once another has left its default, as the way to count padding does. */
static void add_each_other_attribute(sec_case_list *list, sec_case base) {
    const sec_attribute *attribute = list->signature->attribute;
    for (int a = 0; a < list->signature->attributes; a++) {
        sec_case test_case = base;
        for (int choice = 1; choice < attribute[a].choices; choice++) {
            test_case.attribute[a] = attribute[a].choice[choice];
            add_with_attributes(list, test_case);
        }

        for (int earlier = 0; earlier < a && attribute[a].choices > 1; earlier++) {
            sec_case both = test_case;
            both.attribute[earlier] = attribute[earlier].choice[attribute[earlier].choices - 1];
            add_with_attributes(list, both);
        }
    }
}

/* A few sizes stand for their neighbours: one below and one above each usual tile, and one that fills them. */
static sec_case_worth worth_of_size(int64_t size) {
    static const int64_t telling_sizes[] = {2, 17, 64, 128, 257, ALWAYS_REACHED, 2048};
    if (size == 1 || size == STRESSED_LONG_SIZE) return SEC_WANTED_CASE;

    for (int s = 0; s < SEC_COUNT(telling_sizes); s++)
        if (size == telling_sizes[s]) return SEC_TELLING_CASE;
    return SEC_USUAL_CASE;
}

/* Makes a case with one dimension at a size, and the others at 2 or 3. Returns whether it is valid and affordable. */
static bool make_long_case(const sec_case_list *list, int long_dim, int64_t size, sec_case *test_case) {
    *test_case = new_case(list);
    for (int d = 0; d < list->signature->dims; d++) {
        const int64_t two_or_three = 2 + (size + d) % 2;
        sec_shorten_dim(&list->rules, test_case, d, two_or_three);
    }
    sec_resize_dim(&list->rules, test_case, long_dim, size);
    test_case->worth = worth_of_size(size);

    if (!sec_make_valid(&list->rules, test_case, sec_dim_bit(long_dim))) return false;
    if (sec_case_work(list->signature, test_case) > MOST_SWEPT_WORK) return false;
    if (elements_of(list, test_case) <= MEDIUM_CASE) return true;

    for (int d = 0; d < list->signature->dims; d++) {
        sec_case smaller = *test_case;
        if (d != long_dim) sec_shorten_dim(&list->rules, &smaller, d, 2);
        if (sec_case_is_valid(list->signature, &smaller)) *test_case = smaller;
    }

    const int64_t always_reached = list->subject->is_fused ? ALWAYS_REACHED_FUSED : ALWAYS_REACHED;
    const int64_t budget = list->constraints->thorough ? THOROUGH_CASE : MEDIUM_CASE;
    return elements_of(list, test_case) <= (size <= always_reached ? MOST_SWEPT_ELEMENTS : budget);
}

static void add_dim_at_size(sec_case_list *list, int dim, int64_t size) {
    sec_case test_case;

    /* A dimension that must be a multiple is tried on both sides of a size that is none. */
    const int64_t multiple = list->signature->dim[dim].multiple;
    const int64_t rounded_down = size / multiple * multiple;
    if (rounded_down > 0 && rounded_down != size && make_long_case(list, dim, rounded_down, &test_case))
        sec_add_case(list, test_case);

    if (!make_long_case(list, dim, size, &test_case)) return;
    sec_add_case(list, test_case);

    test_case.worth = size == STRESSED_LONG_SIZE ? SEC_TELLING_CASE : SEC_USUAL_CASE;
    const int64_t elements = elements_of(list, &test_case);
    const bool gets_layouts = size == 1 || size == 64 || size == STRESSED_LONG_SIZE;
    if (gets_layouts && elements <= LARGE_CASE) add_each_other_layout(list, test_case);
    if (size == STRESSED_LONG_SIZE && elements <= SEC_SMALL_CASE) add_each_value_kind(list, test_case, 0);
}

/* Takes each dimension in turn through the sweep sizes, up to its limit. */
static void add_one_dim_at_a_time(sec_case_list *list) {
    for (int s = 0; s < sec_sweep_size_count; s++) {
        for (int d = 0; d < list->signature->dims; d++) {
            const bool is_past_limit = s > 0 && sec_sweep_sizes[s - 1] >= list->signature->dim[d].max;
            if (!list->constraints->dim[d] && !is_past_limit) add_dim_at_size(list, d, sec_sweep_sizes[s]);
        }
    }
}

/* Makes a case valid, and cuts it to a budget. Returns whether that worked. */
static bool fit_case(const sec_shape_rules *rules, sec_case *test_case, int64_t budget) {
    if (!sec_make_valid(rules, test_case, 0)) return false;
    sec_shrink_to_budget(rules, test_case, budget);
    return true;
}

static void add_all_dims_at_size(sec_case_list *list, int64_t size, int64_t budget) {
    sec_case test_case = new_case(list);
    for (int d = 0; d < list->signature->dims; d++) sec_resize_dim(&list->rules, &test_case, d, size);
    if (!fit_case(&list->rules, &test_case, budget)) return;

    test_case.worth = size == JOINT_LAYOUT_SIZE ? SEC_WANTED_CASE : worth_of_size(size);
    sec_add_case(list, test_case);

    test_case.worth = size == JOINT_LAYOUT_SIZE ? SEC_TELLING_CASE : SEC_USUAL_CASE;
    if (size == STRESSED_SHORT_SIZE) add_each_value_kind(list, test_case, 0);
    if (size == JOINT_LAYOUT_SIZE) add_each_other_layout(list, test_case);
}

static int64_t random_size(uint64_t draw) {
    const bool takes_sweep_size = draw % 2;
    const uint64_t rest = draw / 2;
    if (takes_sweep_size) return sec_sweep_sizes[rest % RANDOM_SWEEP_SIZES];
    return 1 + (int64_t)(rest % LARGEST_RANDOM_SIZE);
}

static void add_random_shapes(sec_case_list *list) {
    const bool thorough = list->constraints->thorough;
    const int shapes = thorough ? THOROUGH_RANDOM_SHAPES : RANDOM_SHAPES;
    for (int shape = 0; shape < shapes; shape++) {
        const uint64_t key = sec_hash(list->constraints->seed, (uint64_t)list->count);
        sec_case test_case = new_case(list);
        for (int d = 0; d < list->signature->dims; d++)
            sec_resize_dim(&list->rules, &test_case, d, random_size(sec_hash(key, (uint64_t)d)));
        if (!fit_case(&list->rules, &test_case, shape % 2 ? SEC_SMALL_CASE : MEDIUM_CASE)) continue;

        sec_add_case(list, test_case);
        if (thorough && shape % THOROUGH_STRESS_EVERY == 1) add_each_value_kind(list, test_case, 0);
    }
}

/* A kernel that works in tiles meets a tile that is masked or empty only along a long dimension. */
static void add_stresses_of_one_part(sec_case_list *list, sec_case base) {
    static const int64_t long_sizes[] = {1, STRESSED_LONG_SIZE, ALWAYS_REACHED};
    add_value_kinds(list, base, 0, SEC_TINY_GRAD, SEC_VALUE_KINDS);
    if (list->is_shape_fixed) return;

    for (int s = 0; s < SEC_COUNT(long_sizes); s++) {
        for (int d = 0; d < list->signature->dims; d++) {
            sec_case test_case;
            if (!make_long_case(list, d, long_sizes[s], &test_case) || elements_of(list, &test_case) > MEDIUM_CASE)
                continue;

            test_case.worth = long_sizes[s] == STRESSED_LONG_SIZE ? SEC_TELLING_CASE : SEC_USUAL_CASE;
            add_value_kinds(list, test_case, 0, long_sizes[s] == STRESSED_LONG_SIZE ? SEC_TINY_GRAD : SEC_MASKED,
                            SEC_VALUE_KINDS);
        }
    }
}

static void add_swept_shapes(sec_case_list *list, sec_case base) {
    static const int64_t joint_sizes[] = {1, 2, 4, 8, 16, 17, 32, 33, 64};
    for (int s = 0; s < SEC_COUNT(joint_sizes); s++) add_all_dims_at_size(list, joint_sizes[s], MEDIUM_CASE);
    add_one_dim_at_a_time(list);
    add_random_shapes(list);

    /* Some kernels start their threads, or change their blocking, only when there is much to do. */
    add_all_dims_at_size(list, list->signature->dims == 1 ? LARGE_VECTOR : LARGE_SIDE, LARGE_CASE);

    if (!list->constraints->thorough) return;
    for (int round = 1; round < THOROUGH_ROUNDS; round++) add_each_value_kind(list, base, round);
}

/* Repeats a fixed shape with fresh values, since one small case may be unlucky and more are cheap. */
static void add_further_rounds(sec_case_list *list, sec_case base) {
    if (list->constraints->thorough) {
        for (int round = 1; round < THOROUGH_FIXED_SHAPE_ROUNDS; round++) add_each_value_kind(list, base, round);
    } else if (elements_of(list, &base) <= SEC_SMALL_CASE && !sec_subject_has_all_inputs(list->subject)) {
        for (int round = 1; round < FIXED_SHAPE_ROUNDS; round++) sec_add_case_in_round(list, base, round);
    }
}

static int check_constraints(const sec_subject *subject, const sec_constraints *constraints) {
    for (int d = 0; d < subject->signature.dims; d++) {
        const sec_dim *dim = &subject->signature.dim[d];
        const int64_t size = constraints->dim[d];
        if (size && sec_nearest_allowed_size(dim, size) != size)
            return SEC_STATUS(SEC_UNSUPPORTED, "%s=%" PRId64 " is outside the kernel's limits, %s", dim->name, size,
                              subject->kernel.limits);
    }

    for (int input = 0; input < subject->signature.inputs; input++) {
        const sec_spec *spec = &subject->signature.tensor[input];
        const bool is_chosen = spec->has_ignored_value && spec->ignored_attribute >= 0 &&
                               constraints->has_attribute[spec->ignored_attribute];
        if (is_chosen && !sec_holds_integer(spec->dtype, constraints->attribute[spec->ignored_attribute]))
            return SEC_FAIL("the dtype of %s does not hold that ignored value", spec->name);
    }

    const bool needs_signature = constraints->values >= SEC_TINY_GRAD;
    if (needs_signature && !sec_values_apply(subject, constraints->values))
        return SEC_STATUS(SEC_UNSUPPORTED, "no tensor that is generated can take the values %s",
                          sec_value_names[constraints->values]);

    if (constraints->has_layout && !sec_promises_layout(subject, constraints->layout))
        return SEC_STATUS(SEC_UNSUPPORTED, "the kernel's flags do not promise the layout %s",
                          sec_layout_names[constraints->layout]);
    return 0;
}

/* The search has found no sizes that meet a relation. That is a mistake in the limits, unless the user fixed some. */
static int explain_unmet_limit(const sec_signature *signature, const sec_constraints *constraints) {
    for (int d = 0; d < signature->dims; d++)
        if (constraints->dim[d]) return SEC_UNSUPPORTED;
    for (int a = 0; a < signature->attributes; a++)
        if (constraints->has_attribute[a]) return SEC_UNSUPPORTED;
    return SEC_FAIL("no case was found that meets the kernel's limits: %s", sec_message());
}

static bool wants_model_sizes(const sec_case_list *list) {
    const sec_subject *subject = list->subject;
    return !list->is_shape_fixed && !list->constraints->is_quick && !subject->is_fused &&
           !subject->is_built_in_reference;
}

static void add_variations(sec_case_list *list, sec_case base) {
    add_each_value_kind(list, base, 0);
    add_each_other_layout(list, base);
    add_example(list, base);
    if (list->is_shape_fixed)
        add_further_rounds(list, base);
    else
        add_swept_shapes(list, base);

    add_stresses_of_one_part(list, base);
    if (wants_model_sizes(list)) sec_add_model_sizes(list);
}

int sec_sweep(const sec_subject *subject, const sec_constraints *constraints, sec_case **cases, int64_t *count) {
    SEC_TRY(check_constraints(subject, constraints));

    sec_case_list list = sec_case_list_start(subject, constraints);
    const sec_case base = base_case(&list);
    if (sec_check_limits(list.signature, sec_case_sizes(&base)))
        return explain_unmet_limit(list.signature, constraints);
    if (!sec_case_is_valid(list.signature, &base)) return SEC_FAILED;

    sec_add_case(&list, base);
    add_each_other_attribute(&list, base);
    if (elements_of(&list, &base) <= SEC_HUGE_CASE || constraints->thorough) add_variations(&list, base);

    if (list.status) {
        free(list.cases);
        return list.status;
    }

    *cases = list.cases;
    *count = list.count;
    return 0;
}

sec_case sec_first_case(const sec_subject *subject, const sec_constraints *constraints) {
    const sec_case_list list = sec_case_list_start(subject, constraints);
    return base_case(&list);
}

sec_case sec_timing_case(const sec_subject *subject, const sec_constraints *constraints) {
    const sec_signature *signature = &subject->signature;
    const sec_shape_rules rules = {.signature = signature, .constraints = constraints};

    sec_case timed = sec_case_default(signature, constraints->seed);
    timed.purpose = SEC_TIME_CASE;
    timed.declared = constraints->declared;
    sec_apply_fixed_attributes(signature, constraints, &timed);

    const int64_t size = signature->dims == 1 ? TIMED_VECTOR : TIMED_SIDE;
    for (int d = 0; d < signature->dims; d++) sec_resize_dim(&rules, &timed, d, size);
    fit_case(&rules, &timed, TIMED_CASE);
    return timed;
}
