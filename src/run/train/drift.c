/* How far two runs have moved apart. */
#include "core/random.h"
#include "core/text.h"
#include "run/train/compare.h"

#include <inttypes.h>
#include <math.h>

static int weights_of(sec_trainer *t, int b, sec_pool *pool, double **weights) {
    sec_optimizer *o = &t->replica->optimizer[b];
    if (!(*weights = SEC_NEW(pool, double, t->model.group[b].size))) return SEC_FAILED;
    return sec_graph_get(&o->graph, *weights, o->stored_weights, t->model.group[b].size);
}

int sec_drift(sec_trainer *a, sec_trainer *b, double *drift) {
    double gap = 0, size = 0, *x, *y;
    sec_pool pool = {0};
    int status = 0;
    for (int k = 0; !status && k < a->model.groups; k++) {
        status = weights_of(a, k, &pool, &x);
        if (!status) status = weights_of(b, k, &pool, &y);
        for (int64_t i = 0; !status && i < a->model.group[k].size; i++)
            gap += (x[i] - y[i]) * (x[i] - y[i]), size += x[i] * x[i];
        sec_pool_free(&pool);
    }
    *drift = sqrt(gap / size);
    return status;
}

int sec_nudge_weights(sec_trainer *t) {
    sec_pool pool = {0};
    int status = 0;
    for (int b = 0; !status && b < t->model.groups; b++) {
        double *x;
        status = weights_of(t, b, &pool, &x);
        for (int64_t i = 0; !status && i < t->model.group[b].size; i++)
            if (x[i] != 0) x[i] += copysign(sec_ulp(x[i], t->model.dtype), sec_jitter((uint64_t)b, (uint64_t)i));
        for (int r = 0; !status && r < t->replicas; r++)
            status = sec_graph_put(&t->replica[r].optimizer[b].graph, t->replica[r].optimizer[b].stored_weights, x,
                                   t->model.group[b].size);
    }
    sec_pool_free(&pool);
    return status;
}

void sec_append_drift_chart(char *text, size_t size, const double *drift, const double *nudged, int64_t first_step,
                            int64_t count) {
    enum { ROWS = 12, COLUMNS = 60 };
    const double *const series[] = {nudged, drift};
    const int64_t columns = SEC_MIN(count, COLUMNS);
    double low = INFINITY, high = -INFINITY;
    char grid[ROWS][COLUMNS];
    memset(grid, ' ', sizeof grid);
    for (int64_t k = 0; k < 2 * count; k++)
        if (isfinite(log10(series[k % 2][k / 2])))
            low = fmin(low, floor(log10(series[k % 2][k / 2]))), high = fmax(high, ceil(log10(series[k % 2][k / 2])));
    if (low > high) return;
    high = fmax(high, low + 1);
    for (int64_t k = 0; k < 2 * columns; k++) {
        const double level = log10(series[k % 2][(k / 2 + 1) * count / columns - 1]);
        if (!isfinite(level)) continue;
        char *cell = &grid[lround((high - level) / (high - low) * (ROWS - 1))][k / 2];
        *cell = (char)(k % 2 == 0 ? '.' : *cell == '.' ? '#' : '*');
    }
    for (int row = 0; row < ROWS; row++) {
        int length = COLUMNS;
        while (length && grid[row][length - 1] == ' ') length--;
        sec_append(text, size, "%8.1e |%.*s\n", pow(10, high - (high - low) * row / (ROWS - 1)), length, grid[row]);
    }
    sec_append(text, size, "%10ssteps %" PRId64 " to %" PRId64 ":  * B from A   . a one-ULP nudge   # both\n", "",
               first_step + 1, first_step + count);
}
