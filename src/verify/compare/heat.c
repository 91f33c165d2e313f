#include "verify/compare/heat.h"

#include "core/compare.h"
#include "core/text.h"

static const double HIGHEST_LEVEL = 9;
static const double LEVELS_PER_DECADE = 1.5;

static char cell_character(double error, double largest) {
    if (isinf(error)) return 'x';
    if (error == 0) return '0';

    const double level = fmax(0, HIGHEST_LEVEL + LEVELS_PER_DECADE * log10(error / largest));
    return (char)('0' + lround(level));
}

static double error_at(const double *got, const double *expected, int64_t i) {
    if (expected) return sec_error(got[i], expected[i]);
    return isfinite(got[i]) ? 0 : INFINITY;
}

void sec_heat_draw(sec_heat *heat, int rank, const int64_t *shape, const double *got, const double *expected,
                   const double *bound) {
    const int64_t width = rank > 0 ? shape[rank - 1] : 1;
    int64_t height = 1;
    for (int axis = 0; axis + 1 < rank; axis++) height *= shape[axis];

    *heat = (sec_heat){0};
    if (width == 0) return;
    sec_append_list(heat->shape, sizeof heat->shape, shape, rank);

    const int64_t rows = SEC_MIN(height, SEC_HEAT_ROWS);
    const int64_t columns = SEC_MIN(width, SEC_HEAT_COLUMNS);
    double worst[SEC_HEAT_ROWS][SEC_HEAT_COLUMNS] = {{0}};
    for (int64_t i = 0; i < height * width; i++) {
        if (bound && isinf(bound[i])) continue;

        const double error = error_at(got, expected, i);
        double *cell = &worst[i / width * rows / height][i % width * columns / width];
        *cell = fmax(*cell, error);
        if (isfinite(error)) heat->largest_error = fmax(heat->largest_error, error);
    }

    for (int64_t row = 0; row < rows; row++) {
        char *line = heat->cells + row * (columns + 1);
        for (int64_t column = 0; column < columns; column++)
            line[column] = cell_character(worst[row][column], heat->largest_error);
        line[columns] = '\n';
    }
}
