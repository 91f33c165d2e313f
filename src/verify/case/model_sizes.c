#include "verify/case/model_sizes.h"

/* Costs of a case, in the units of sec_case_cost. */
enum {
    STRESSED_COST = 200000, /* of a long dimension under stress */
    WIDE_TILES_COST = 750000,
    MODEST_COST = 400000, /* up to this, a case takes on more than it must */
    USUAL_COST = 1500000, /* above this, its other dimensions fall to 1 */
    MOST_COST = 5500000   /* above this, it is left out */
};

/* Kernels often have one path for sizes that fill their tiles, and another for the rest. */
typedef enum { RAGGED, ALIGNED, ALIGNMENTS } alignment;

enum { TWO_TILES = 256, PAST_TWO_WIDE_TILES = 640, MILLION = 1 << 20, MOST_MILLION_CASES = 3 };

enum { MODEL_WIDTH = 1024, BATCH_ELEMENTS = 4400000, BATCH_COST = 3 * BATCH_ELEMENTS + MODEST_COST };

/* A case in the making, with the dimensions that it is about. */
typedef struct {
    sec_case test_case;
    sec_dim_set chosen;
} draft;

static draft new_draft(const sec_case_list *list) {
    draft made = {.test_case = sec_draw_case(list, list->count)};
    made.test_case.is_at_model_size = true;
    made.test_case.worth = SEC_TELLING_CASE;
    return made;
}

static void choose(const sec_case_list *list, draft *made, int dim, int64_t size) {
    sec_resize_dim(&list->rules, &made->test_case, dim, size);
    made->chosen |= sec_dim_bit(dim);
}

static bool can_exceed(const sec_case_list *list, int dim, int64_t size) {
    return !list->constraints->dim[dim] && sec_nearest_allowed_size(&list->signature->dim[dim], size + 1) > size;
}

/* Gives the other dimensions a size, in place of any from an earlier try, and returns whether the case is then valid
 * and within a cost. */
static bool complete(const sec_case_list *list, draft *made, int64_t other_size, double cost) {
    for (int d = 0; d < list->signature->dims; d++)
        if (!(made->chosen & sec_dim_bit(d))) sec_shorten_dim(&list->rules, &made->test_case, d, other_size);

    if (!sec_make_valid(&list->rules, &made->test_case, made->chosen)) return false;
    return sec_case_cost(list->signature, &made->test_case) <= cost;
}

/* Completes a case with its other dimensions at 2, or at 1 if it must. */
static bool complete_affordably(const sec_case_list *list, draft *made) {
    if (complete(list, made, 2, USUAL_COST) || complete(list, made, 1, MOST_COST)) return true;

    /* An attribute, such as the number of groups, may be what makes it too large or leaves no valid shape. */
    memcpy(made->test_case.attribute, list->cases[0].attribute, sizeof made->test_case.attribute);
    return complete(list, made, 1, MOST_COST);
}

static void add_if_affordable(sec_case_list *list, draft made) {
    if (complete_affordably(list, &made)) sec_add_case(list, made.test_case);
}

/* ---- Each dimension past 4,096, 32,768 and 65,536 */

/* A fast path may need the other dimensions to fill a vector too. */
static void add_with_aligned_others(sec_case_list *list, draft made) {
    if (list->signature->dims == 1) return;
    if (complete(list, &made, 16, MODEST_COST) || complete(list, &made, 8, USUAL_COST))
        sec_add_case(list, made.test_case);
}

/* A maximum that is taken over a part of a row, and a narrow accumulator, are harmless on ordinary values. */
static void add_with_stresses(sec_case_list *list, draft made) {
    static const sec_value_kind kinds[] = {SEC_LARGE, SEC_OFFSET, SEC_MASKED};
    if (!complete(list, &made, 3, STRESSED_COST) && !complete(list, &made, 1, STRESSED_COST)) return;

    for (int k = 0; k < SEC_COUNT(kinds); k++) {
        made.test_case.values = kinds[k];
        if (sec_values_apply(list->subject, kinds[k])) sec_add_case(list, made.test_case);
    }
}

/* Each size lies well past its power of two, so that in 16 bits a lost end of a sum is more than rounding. */
static void add_long_dim(sec_case_list *list, int dim) {
    static const struct {
        int64_t passed;
        int64_t size;
    } lengths[] = {{4096, 4613}, {32768, 36864}, {65536, 70001}};

    for (int k = 0; k < SEC_COUNT(lengths) && can_exceed(list, dim, lengths[k].passed); k++) {
        draft made = new_draft(list);
        choose(list, &made, dim, lengths[k].size);
        add_if_affordable(list, made);
        if (k > 0) continue;

        add_with_stresses(list, made);
        choose(list, &made, dim, 5120);
        add_with_aligned_others(list, made);
    }
}

/* ---- Each pair of dimensions past two tiles */

/* Ragged sizes differ from each other, so that a kernel cannot confuse two of them unnoticed. */
static int64_t size_past_two_tiles(alignment kind, int dim) {
    static const int64_t ragged[] = {263, 259, 269, 261};
    return kind == ALIGNED ? 384 : ragged[dim % SEC_COUNT(ragged)];
}

/* Aligned tiles may be 256 wide, so a pair goes past two of those if that is affordable. */
static draft with_wide_tiles(const sec_case_list *list, draft made) {
    draft wider = made;
    for (int d = 0; d < list->signature->dims; d++)
        if (made.chosen & sec_dim_bit(d)) choose(list, &wider, d, PAST_TWO_WIDE_TILES);
    return complete(list, &wider, 2, WIDE_TILES_COST) ? wider : made;
}

/* Takes further dimensions into a case while that is cheap, and covers a pair that is still wanted. */
static draft with_further_dims(const sec_case_list *list, draft made, alignment kind, const sec_dim_set *partners) {
    for (int d = 0; d < list->signature->dims; d++) {
        const bool is_wanted = !(made.chosen & sec_dim_bit(d)) && (made.chosen & ~partners[d]);
        if (!is_wanted || !can_exceed(list, d, TWO_TILES)) continue;

        draft larger = made;
        choose(list, &larger, d, size_past_two_tiles(kind, d));
        if (complete(list, &larger, 2, kind == RAGGED ? USUAL_COST : MODEST_COST)) made = larger;
    }
    return made;
}

static void add_pairs(sec_case_list *list, alignment kind) {
    const int dims = list->signature->dims;
    sec_dim_set partners[SEC_MAX_DIMS] = {0}; /* with which each dimension has been long */

    for (int first = 0; first < dims; first++) {
        for (int second = first + 1; second < dims; second++) {
            const bool is_possible = can_exceed(list, first, TWO_TILES) && can_exceed(list, second, TWO_TILES);
            if (!is_possible || (partners[first] & sec_dim_bit(second))) continue;

            draft made = new_draft(list);
            choose(list, &made, first, size_past_two_tiles(kind, first));
            choose(list, &made, second, size_past_two_tiles(kind, second));
            if (!complete(list, &made, 2, MODEST_COST) &&
                !complete(list, &made, 1, kind == RAGGED ? MOST_COST : USUAL_COST))
                continue;

            if (kind == ALIGNED) made = with_wide_tiles(list, made);
            made = with_further_dims(list, made, kind, partners);
            sec_add_case(list, made.test_case);
            for (int d = 0; d < dims; d++)
                if (made.chosen & sec_dim_bit(d)) partners[d] |= made.chosen;
        }
    }
}

/* ---- Head sizes of 64 and 128, with several tiles of queries and keys */

static bool share_a_tensor(const sec_signature *signature, int dim, sec_dim_set others) {
    for (int k = 0; k < signature->inputs + signature->outputs; k++)
        for (int d = 0; d < signature->dims; d++) {
            const sec_spec *spec = &signature->tensor[k];
            if ((others & sec_dim_bit(d)) && sec_spec_axis(spec, d) >= 0 && sec_spec_axis(spec, dim) >= 0) return true;
        }
    return false;
}

/* Makes one dimension long, and with it each that shares no tensor with a long one, as the keys do not with the
 * queries. Returns the set of those. */
static sec_dim_set choose_sequences(const sec_case_list *list, draft *made, int first) {
    sec_dim_set sequences = 0;
    for (int d = first; d < list->signature->dims; d++) {
        const bool is_free = !(made->chosen & sec_dim_bit(d)) && !list->constraints->dim[d];
        if (!is_free || share_a_tensor(list->signature, d, sequences)) continue;

        choose(list, made, d, sequences ? 200 : 136);
        sequences |= sec_dim_bit(d);
    }
    return sequences;
}

/* One of the two cases has each attribute at its default, and the other at its second value, as `causal` has. */
static void add_with_both_attributes(sec_case_list *list, draft made) {
    for (int choice = 0; choice < 2; choice++) {
        for (int a = 0; a < list->signature->attributes; a++) {
            const sec_attribute *attribute = &list->signature->attribute[a];
            made.test_case.attribute[a] = attribute->choice[choice % attribute->choices];
        }

        sec_apply_fixed_attributes(list->signature, list->constraints, &made.test_case);
        if (complete(list, &made, 2, MODEST_COST) || complete(list, &made, 1, USUAL_COST))
            sec_add_case(list, made.test_case);
    }
}

static void add_head_size(sec_case_list *list, int head_dim, int64_t size) {
    sec_dim_set covered = sec_dim_bit(head_dim);
    for (int d = 0; d < list->signature->dims; d++) {
        if ((covered & sec_dim_bit(d)) || list->constraints->dim[d]) continue;

        draft made = new_draft(list);
        choose(list, &made, head_dim, size);
        covered |= choose_sequences(list, &made, d);
        add_with_both_attributes(list, made);
    }
}

/* The head size is taken to be in the last axis of the first input. If that axis is 2*e, then e is half of it. */
static void add_head_sizes(sec_case_list *list) {
    const sec_spec *first_input = &list->signature->tensor[0];
    if (list->signature->dims < 3 || first_input->rank < 2) return;

    const sec_extent *last_axis = &first_input->extent[first_input->rank - 1];
    for (int d = 0; d < list->signature->dims; d++) {
        if (!sec_extent_uses(last_axis, d) || list->constraints->dim[d]) continue;

        int64_t blocks;
        const bool is_halved = sec_extent_dim(last_axis, &blocks) == d && blocks == 2;
        for (int64_t size = 64; size <= 128; size *= 2) add_head_size(list, d, is_halved ? size / 2 : size);
    }
}

/* ---- Tensors of over 2^20 elements */

static int64_t count_in(const sec_spec *spec, const sec_case *test_case) {
    secant_tensor tensor;
    return sec_spec_tensor(spec, sec_case_sizes(test_case), SECANT_F64, &tensor) ? 0 : secant_count(&tensor);
}

/* Grows the smallest of a tensor's dimensions by a fifth. Returns whether one could grow. */
static bool grow_smallest(const sec_case_list *list, const sec_spec *spec, draft *made) {
    const int64_t *size = made->test_case.dim;
    int smallest = SEC_NO_DIM;
    for (int d = 0; d < list->signature->dims; d++) {
        const bool can_grow = sec_spec_axis(spec, d) >= 0 && can_exceed(list, d, size[d]);
        if (can_grow && (smallest == SEC_NO_DIM || size[d] < size[smallest])) smallest = d;
    }
    if (smallest == SEC_NO_DIM || size[smallest] / 2 > MILLION) return false;

    choose(list, made, smallest, size[smallest] + size[smallest] / 5 + 1 + smallest);
    return true;
}

static bool has_been_large(const sec_case_list *list, const sec_spec *spec) {
    for (int64_t c = 0; c < list->count; c++)
        if (count_in(spec, &list->cases[c]) > MILLION) return true;
    return false;
}

static void add_large_tensor(sec_case_list *list, const sec_spec *spec) {
    draft made = new_draft(list);
    if (!complete(list, &made, 2, MOST_COST)) return;

    while (count_in(spec, &made.test_case) <= MILLION)
        if (!grow_smallest(list, spec, &made)) return;
    if (complete(list, &made, 2, MOST_COST) || complete_affordably(list, &made)) {
        sec_add_case(list, made.test_case);
        return;
    }

    /* An optimiser has many tensors of one size. */
    made.test_case.needs_independent_rows = true;
    if (complete(list, &made, 1, BATCH_COST)) sec_add_case(list, made.test_case);
}

/* The first input and the first output come first. Among the other inputs, a vector beside matrices gets no case. */
static void add_large_tensors(sec_case_list *list) {
    const sec_signature *signature = list->signature;
    const int64_t first_case = list->count;

    if (!has_been_large(list, &signature->tensor[0])) add_large_tensor(list, &signature->tensor[0]);

    for (int k = 0; k < signature->inputs && list->count < first_case + MOST_MILLION_CASES; k++) {
        const sec_spec *spec = &signature->tensor[k == 0 ? signature->inputs : k];
        if (spec->rank > 1 && !has_been_large(list, spec)) add_large_tensor(list, spec);
    }
}

/* Rows as long as a model's, and as many as in its batch, for a kernel that does little with each element. */
static void add_batch_of_rows(sec_case_list *list) {
    const sec_spec *first_input = &list->signature->tensor[0];
    int64_t blocks;
    const int rows = first_input->rank > 0 ? sec_extent_dim(&first_input->extent[0], &blocks) : SEC_NO_DIM;
    if (rows < 0 || list->constraints->dim[rows]) return;

    draft made = new_draft(list);
    const int columns = sec_extent_dim(&first_input->extent[first_input->rank - 1], &blocks);
    if (columns >= 0 && columns != rows) choose(list, &made, columns, MODEL_WIDTH);
    choose(list, &made, rows, 1);
    if (!complete(list, &made, 2, MOST_COST)) return;

    const int64_t row_length = count_in(first_input, &made.test_case) / made.test_case.dim[rows];
    choose(list, &made, rows, BATCH_ELEMENTS / row_length + 1);
    made.test_case.needs_independent_rows = true;
    if (complete(list, &made, 2, BATCH_COST) && count_in(first_input, &made.test_case) > BATCH_ELEMENTS)
        sec_add_case(list, made.test_case);
}

void sec_add_model_sizes(sec_case_list *list) {
    if (list->status) return;

    add_head_sizes(list);
    for (alignment kind = 0; kind < ALIGNMENTS; kind++) add_pairs(list, kind);
    for (int d = 0; d < list->signature->dims; d++) add_long_dim(list, d);
    add_large_tensors(list);
    add_batch_of_rows(list);
}
