/* Sums over the rows of a matrix. Each thread takes some of the columns. */
#include "cpu/row_sum.h"

#include "cpu/vector.h"

typedef struct {
    row_matrix x;
    row_groups groups;
} row_sum_task;

void sum_piece_by_group(row_matrix x, row_groups groups, sec_index_range rows, sec_index_range columns) {
    const int64_t width = columns.end - columns.begin;
    real *sums = groups.sums + columns.begin;

    if (rows.begin == 0)
        for (int64_t group = 0; group < groups.count; group++)
            memset(sums + group * groups.stride, 0, bytes_of_reals(width));

    for (int64_t i = rows.begin; i < rows.end; i++) {
        const int64_t group = groups.group_of_row ? groups.group_of_row[i] : 0;
        add_elements(sums + group * groups.stride, x.data + i * x.stride + columns.begin, width);
    }
}

static void sum_job(void *context, sec_team_member member) {
    const row_sum_task *task = context;
    const sec_index_range all_rows = {.begin = 0, .end = task->x.rows};
    sum_piece_by_group(task->x, task->groups, all_rows, sec_team_share(member, task->x.columns, SIMD_LANES));
}

void sum_rows_by_group(sec_team *team, row_matrix x, row_groups groups) {
    row_sum_task task = {.x = x, .groups = groups};
    const double cycles = (double)x.rows * (double)x.columns / 4;
    sec_team_run(team, cycles, sum_job, &task);
}

void sum_rows(sec_team *team, row_matrix x, real *sums) {
    sum_rows_by_group(team, x, (row_groups){.count = 1, .sums = sums});
}
