/* Writes curves as JSON, and draws them as text. */
#include "run/train/curve.h"

#include "core/text.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_POINTS = 200,
    MAX_POINT_LENGTH = 48,                                /* of the text of one point */
    MAX_CURVE_LENGTH = MAX_POINTS * MAX_POINT_LENGTH + 4, /* with the brackets */
    CHART_ROWS = 12,
    CHART_COLUMNS = 60
};

enum { EMPTY_MARK = ' ', NUDGE_MARK = '.', DRIFT_MARK = '*', BOTH_MARK = '#' };

void sec_put_curve(sec_result *result, const char *key, sec_curve curve) {
    char json[MAX_CURVE_LENGTH] = "[";
    const char *separator = "";

    const int64_t points = SEC_MIN(curve.count, MAX_POINTS);
    for (int64_t point = 0; point < points; point++) {
        const int64_t first = point * curve.count / points;
        const int64_t end = (point + 1) * curve.count / points;

        double sum = 0;
        for (int64_t k = first; k < end; k++) sum += curve.values[k];
        if (!isfinite(sum)) continue;

        SEC_APPEND(json, "%s[%" PRId64 ", %.6g]", separator, curve.steps_before + end, sum / (double)(end - first));
        separator = ", ";
    }

    SEC_APPEND(json, "]");
    sec_put_json(result, key, json);
}

typedef struct {
    double bottom; /* the power of ten of the last row */
    double top;    /* that of the first row */
    char cell[CHART_ROWS][CHART_COLUMNS];
} text_chart;

/* Widens a chart's range to the whole powers of ten around a curve's positive values. */
static void extend_range(text_chart *chart, sec_curve curve) {
    for (int64_t k = 0; k < curve.count; k++) {
        const double exponent = log10(curve.values[k]);
        if (!isfinite(exponent)) continue;

        chart->bottom = fmin(chart->bottom, floor(exponent));
        chart->top = fmax(chart->top, ceil(exponent));
    }
}

/* Marks, in each column, the curve's value at the last of the steps that the column covers. */
static void plot(text_chart *chart, sec_curve curve, char mark) {
    const int64_t columns = SEC_MIN(curve.count, CHART_COLUMNS);

    for (int64_t column = 0; column < columns; column++) {
        const double exponent = log10(curve.values[(column + 1) * curve.count / columns - 1]);
        if (!isfinite(exponent)) continue;

        const long row = lround((chart->top - exponent) / (chart->top - chart->bottom) * (CHART_ROWS - 1));
        if (chart->cell[row][column] == EMPTY_MARK)
            chart->cell[row][column] = mark;
        else
            chart->cell[row][column] = BOTH_MARK;
    }
}

static void append_row(char *text, size_t size, const text_chart *chart, int row) {
    int length = CHART_COLUMNS;
    while (length > 0 && chart->cell[row][length - 1] == EMPTY_MARK) length--;

    const double exponent = chart->top - (chart->top - chart->bottom) * row / (CHART_ROWS - 1);
    sec_append(text, size, "%8.1e |%.*s\n", pow(10, exponent), length, chart->cell[row]);
}

void sec_append_drift_chart(char *text, size_t size, sec_curve drift, sec_curve nudge_drift) {
    text_chart chart = {.bottom = INFINITY, .top = -INFINITY};
    extend_range(&chart, nudge_drift);
    extend_range(&chart, drift);
    if (chart.bottom > chart.top) return;
    chart.top = fmax(chart.top, chart.bottom + 1);

    memset(chart.cell, EMPTY_MARK, sizeof chart.cell);
    plot(&chart, nudge_drift, NUDGE_MARK);
    plot(&chart, drift, DRIFT_MARK);

    for (int row = 0; row < CHART_ROWS; row++) append_row(text, size, &chart, row);
    sec_append(text, size, "%10ssteps %" PRId64 " to %" PRId64 ":  %c B from A   %c a one-ULP nudge   %c both\n", "",
               drift.steps_before + 1, drift.steps_before + drift.count, DRIFT_MARK, NUDGE_MARK, BOTH_MARK);
}
