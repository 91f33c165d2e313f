#include "verify/diagnose/repeated_indices.h"

#include <stdlib.h>

/* Elements of a table's gradient, by how often the indices name their row. */
typedef struct {
    int64_t wrong_in_repeated_rows;
    int64_t wrong_in_other_rows;
    int64_t right_in_rows_named_once;
} row_counts;

/* Returns the axis of a gradient that an input of indices selects along, or -1 if the gradient is not a table for those
 * indices. One that shares their first dimension, as the logits do with their targets, has a row for each index. */
static int indexed_axis(const sec_operand *din, const sec_operand *indices) {
    if (indices->spec->content != SEC_INDEX) return -1;

    int64_t blocks;
    const int selected_dim = sec_extent_dim(&indices->spec->bound, &blocks);
    const int first_dim = sec_extent_dim(&indices->spec->extent[0], &blocks);
    if (selected_dim < 0 || sec_spec_axis(din->spec, first_dim) >= 0) return -1;
    return sec_spec_axis(din->spec, selected_dim);
}

/* Counts nothing if there is no memory to do it with. */
static row_counts count_rows(const sec_case_run *run, const sec_operand *din, const sec_comparison *comparison,
                             const sec_operand *indices, int axis) {
    const int64_t bound = sec_extent_value(&indices->spec->bound, sec_case_sizes(run->test_case));
    const int64_t rows = SEC_MAX(din->shape.shape[axis], bound);
    row_counts counts = {0};
    int *times_named = calloc((size_t)rows, sizeof *times_named);
    if (!times_named) return counts;

    const double *index = sec_array(&run->values, indices);
    for (int64_t i = 0; i < indices->count; i++)
        if (index[i] >= 0 && index[i] < (double)rows) times_named[(int64_t)index[i]]++;

    for (int64_t i = 0; i < din->count; i++) {
        const int times = times_named[sec_operand_coordinate(din, axis, i)];
        if (!sec_is_informative(comparison, i)) continue;

        if (!sec_is_wrong(comparison, i))
            counts.right_in_rows_named_once += times == 1;
        else if (times > 1)
            counts.wrong_in_repeated_rows++;
        else
            counts.wrong_in_other_rows++;
    }

    free(times_named);
    return counts;
}

void sec_find_repeated_indices(const sec_case_run *run, const sec_operand *din, const sec_comparison *comparison,
                               sec_finding *finding) {
    SEC_EACH (indices, run->in) {
        const int axis = indexed_axis(din, indices);
        if (axis < 0) continue;
        const row_counts counts = count_rows(run, din, comparison, indices, axis);
        if (counts.wrong_in_repeated_rows == 0 || counts.wrong_in_other_rows > 0) continue;

        /* It takes a row that is named once, and is right, to be sure. */
        if (counts.right_in_rows_named_once > 0)
            sec_finding_why(finding, SEC_ACCUMULATION, SEC_CERTAIN, "only rows that %s names more than once are wrong",
                            indices->name);
    }
}
