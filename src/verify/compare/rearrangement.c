#include "verify/compare/rearrangement.h"

#include "core/text.h"

enum {
    LONGEST_SHIFT = 4,
    LEAST_MOVED_ELEMENTS = 3, /* fewer could match another element by chance */
    LEAST_BLOCK_ELEMENTS = 2,
    NO_SOURCE = -1
};

/* Returns whether the element at `position` holds the value that is expected at `source`. It was rounded as an element
 * of another place, so it gets twice the bound. */
static bool holds_value_of(const sec_comparison *comparison, int64_t position, int64_t source) {
    return sec_agree(comparison->got[position], comparison->expected[source], 2 * comparison->bound[source]);
}

/* Says for each position where its value would have come from, or NO_SOURCE. */
typedef int64_t (*source_function)(const void *rearrangement, int64_t position);

static bool is_rearranged(const sec_comparison *comparison, source_function source_of, const void *rearrangement) {
    const int64_t count = secant_count(comparison->shape);
    int64_t moved = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t source = source_of(rearrangement, i);
        if (source == NO_SOURCE || !sec_is_known(comparison, source)) continue;
        if (!holds_value_of(comparison, i, source)) return false;

        const bool is_clear_of_zero = fabs(comparison->expected[source]) > 4 * comparison->bound[source];
        const bool is_wrong = sec_is_wrong(comparison, sec_is_known(comparison, i) ? i : source);
        if (is_wrong && is_clear_of_zero && source != i) moved++;
    }
    return moved >= LEAST_MOVED_ELEMENTS;
}

/* Two neighbouring axes, as a matrix whose cells hold the elements of all later axes. */
typedef struct {
    int64_t rows;
    int64_t columns;
    int64_t cell_size;
} transposition;

static int64_t transposed_source(const void *rearrangement, int64_t position) {
    const transposition *matrix = rearrangement;
    const int64_t cell = position / matrix->cell_size % (matrix->rows * matrix->columns);
    const int64_t source_cell = cell % matrix->rows * matrix->columns + cell / matrix->rows;
    return position + (source_cell - cell) * matrix->cell_size;
}

bool sec_find_transposition(const sec_comparison *comparison, sec_finding *finding) {
    const secant_tensor *shape = comparison->shape;
    for (int axis = 0; axis + 1 < shape->rank; axis++) {
        /* The kernel may have written a transposed matrix, or read one. */
        const int64_t outer = shape->shape[axis];
        const int64_t inner = shape->shape[axis + 1];
        const transposition written = {.rows = outer, .columns = inner, .cell_size = shape->stride[axis + 1]};
        const transposition read = {.rows = inner, .columns = outer, .cell_size = shape->stride[axis + 1]};

        if (is_rearranged(comparison, transposed_source, &written) ||
            is_rearranged(comparison, transposed_source, &read)) {
            sec_finding_why(finding, SEC_TRANSPOSED, SEC_CERTAIN,
                            "it holds the right values, with axes %d and %d swapped", axis, axis + 1);
            return true;
        }
    }
    return false;
}

typedef struct {
    int64_t size;   /* of the axis */
    int64_t stride; /* of the axis */
    int offset;
} shift;

static int64_t shifted_source(const void *rearrangement, int64_t position) {
    const shift *along = rearrangement;
    const int64_t source_place = position / along->stride % along->size + along->offset;
    if (source_place < 0 || source_place >= along->size) return NO_SOURCE;
    return position + along->offset * along->stride;
}

bool sec_find_shift(const sec_comparison *comparison, sec_finding *finding) {
    const secant_tensor *shape = comparison->shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        for (int offset = -LONGEST_SHIFT; offset <= LONGEST_SHIFT; offset++) {
            const shift along = {.size = shape->shape[axis], .stride = shape->stride[axis], .offset = offset};
            if (offset == 0 || !is_rearranged(comparison, shifted_source, &along)) continue;

            sec_finding_why(finding, SEC_SHIFTED, SEC_CERTAIN, "along axis %d", axis);
            if (comparison->axis_name[axis]) SEC_APPEND(finding->why, " (%s)", comparison->axis_name[axis]);
            SEC_APPEND(finding->why, ", place i holds the value of place i%+d", offset);
            return true;
        }
    }
    return false;
}

/* An axis that is divided into equal blocks. */
typedef struct {
    int blocks;
    int64_t span;       /* the elements of the axis and all later ones */
    int64_t block_size; /* the elements of one block among those */
} blocked_axis;

static bool holds_block(const sec_comparison *comparison, const blocked_axis *axis, int block, int source_block) {
    const int64_t count = secant_count(comparison->shape);
    int64_t compared = 0;
    for (int64_t first = 0; first < count; first += axis->span) {
        for (int64_t i = first; i < first + axis->block_size; i++) {
            const int64_t source = i + source_block * axis->block_size;
            if (!sec_is_known(comparison, source)) continue;
            if (!holds_value_of(comparison, i + block * axis->block_size, source)) return false;
            compared++;
        }
    }
    return compared >= LEAST_BLOCK_ELEMENTS;
}

/* Returns the block whose values a block holds, or NO_SOURCE. It tries the block itself first, and passes over the
 * sources whose bits are set in `taken`. */
static int source_block_of(const sec_comparison *comparison, const blocked_axis *axis, int block, unsigned taken) {
    for (int distance = 0; distance < axis->blocks; distance++) {
        const int source = (block + distance) % axis->blocks;
        const bool is_taken = taken & (1U << source);
        if (!is_taken && holds_block(comparison, axis, block, source)) return source;
    }
    return NO_SOURCE;
}

bool sec_find_permutation(const sec_comparison *comparison, int axis, int blocks, sec_finding *finding) {
    const int64_t span = comparison->shape->shape[axis] * comparison->shape->stride[axis];
    const blocked_axis blocked = {.blocks = blocks, .span = span, .block_size = span / blocks};

    char order[64] = "";
    unsigned taken = 0;
    bool has_moved = false;
    for (int block = 0; block < blocks; block++) {
        const int source = source_block_of(comparison, &blocked, block, taken);
        if (source == NO_SOURCE) return false;
        taken |= 1U << source;
        if (source != block) has_moved = true;
        SEC_APPEND(order, "%s%d", block ? ", " : "", source);
    }
    if (!has_moved) return false;

    sec_finding_why(finding, SEC_GATE, SEC_CERTAIN, "the %d gate blocks along axis %d are permuted, into the order %s",
                    blocks, axis, order);
    return true;
}
