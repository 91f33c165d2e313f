/* Draws line charts, heat maps and sparklines. Lengths are in pixels, and y grows downwards. */
#include "report/html/charts.h"

#include <math.h>
#include <stdbool.h>

enum {
    CHART_WIDTH = 400,
    CHART_HEIGHT = 162,
    PLOT_LEFT = 62,
    PLOT_RIGHT = 392,
    PLOT_TOP = 10,
    PLOT_BOTTOM = 140,
    VALUE_LABEL_X = PLOT_LEFT - 5,
    TOP_LABEL_Y = PLOT_TOP + 6,
    STEP_LABEL_Y = 157
};

/* A heat map's cells are squares, sized so that the map fills the preferred area if their limits allow it. */
enum { HEAT_MAP_WIDTH = 384, HEAT_MAP_HEIGHT = 192, MIN_CELL_SIDE = 5, MAX_CELL_SIDE = 28 };

enum { SPARKLINE_WIDTH = 84, SPARKLINE_HEIGHT = 20, SPARKLINE_MARGIN = 2 };

/* Keeps a constant curve from dividing by zero. */
static const double MIN_VALUE_SPAN = 1e-300;

typedef struct {
    double low;
    double high;
} axis_range;

typedef struct {
    sec_chart_scale scale;
    axis_range steps;
    axis_range values; /* their logarithms, on a log scale */
} chart_axes;

static double step_at(const json_t *curve, size_t i) {
    return json_number_value(json_array_get(json_array_get(curve, i), 0));
}

static double scaled_value_at(const json_t *curve, size_t i, sec_chart_scale scale) {
    const double value = json_number_value(json_array_get(json_array_get(curve, i), 1));
    return scale == SEC_LOG_SCALE ? log10(value) : value;
}

static void widen_range(axis_range *range, double value) {
    if (!isfinite(value)) return;

    range->low = fmin(range->low, value);
    range->high = fmax(range->high, value);
}

static void widen_axes(chart_axes *axes, const json_t *curve) {
    for (size_t i = 0; i < json_array_size(curve); i++) {
        widen_range(&axes->steps, step_at(curve, i));
        widen_range(&axes->values, scaled_value_at(curve, i, axes->scale));
    }
}

static void draw_value_label(FILE *out, int y, double scaled_value, sec_chart_scale scale) {
    const double value = scale == SEC_LOG_SCALE ? pow(10, scaled_value) : scaled_value;
    fprintf(out, "<text x='%d' y='%d' text-anchor='end'>%.3g</text>", VALUE_LABEL_X, y, value);
}

/* Draws both axes, with a label at each end of each. */
static void draw_axes(FILE *out, const chart_axes *axes) {
    fprintf(out, "<path class='axis' d='M%d %dV%dH%d'/>", PLOT_LEFT, PLOT_TOP, PLOT_BOTTOM, PLOT_RIGHT);

    draw_value_label(out, PLOT_BOTTOM, axes->values.low, axes->scale);
    fprintf(out, "<text x='%d' y='%d' text-anchor='start'>%.0f</text>", PLOT_LEFT, STEP_LABEL_Y, axes->steps.low);

    draw_value_label(out, TOP_LABEL_Y, axes->values.high, axes->scale);
    fprintf(out, "<text x='%d' y='%d' text-anchor='end'>step %.0f</text>", PLOT_RIGHT, STEP_LABEL_Y, axes->steps.high);
}

static void draw_curve(FILE *out, const chart_axes *axes, const json_t *curve, const char *css_class) {
    const double step_span = fmax(axes->steps.high - axes->steps.low, 1);
    const double value_span = fmax(axes->values.high - axes->values.low, MIN_VALUE_SPAN);

    fprintf(out, "<polyline class='%s' points='", css_class);
    for (size_t i = 0; i < json_array_size(curve); i++) {
        const double x_fraction = (step_at(curve, i) - axes->steps.low) / step_span;
        const double y_fraction = (scaled_value_at(curve, i, axes->scale) - axes->values.low) / value_span;
        if (!isfinite(y_fraction)) continue;

        const double x = PLOT_LEFT + x_fraction * (PLOT_RIGHT - PLOT_LEFT);
        const double y = PLOT_BOTTOM - y_fraction * (PLOT_BOTTOM - PLOT_TOP);
        fprintf(out, "%.1f,%.1f ", x, y);
    }
    fputs("'/>", out);
}

void sec_html_line_chart(FILE *out, const json_t *solid, const json_t *dashed, sec_chart_scale scale) {
    const axis_range empty = {.low = INFINITY, .high = -INFINITY};
    chart_axes axes = {.scale = scale, .steps = empty, .values = empty};
    widen_axes(&axes, solid);
    widen_axes(&axes, dashed);

    const bool has_finite_values = axes.values.low <= axes.values.high;
    if (!has_finite_values) return;

    fprintf(out, "<svg viewBox='0 0 %d %d' width='%d' role='img'>", CHART_WIDTH, CHART_HEIGHT, CHART_WIDTH);
    draw_axes(out, &axes);
    draw_curve(out, &axes, dashed, "line1");
    draw_curve(out, &axes, solid, "line0");
    fputs("</svg>", out);
}

/* Draws `length` neighbouring cells of one level as one rectangle. */
static void draw_heat_cells(FILE *out, size_t x, size_t y, size_t length, char level) {
    if (level == '0') return;

    fprintf(out, "<rect x='%zu' y='%zu' width='%zu' height='1' ", x, y, length);
    if (level == 'x') {
        fputs("class='nonfinite'/>", out);
    } else {
        const double intensity = (level - '0') / 9.0;
        fprintf(out, "opacity='%.2f'/>", intensity * intensity);
    }
}

static void draw_heat_row(FILE *out, const char *row, size_t y) {
    size_t x = 0;
    while (row[x]) {
        size_t length = 1;
        while (row[x + length] == row[x]) length++;

        draw_heat_cells(out, x, y, length, row[x]);
        x += length;
    }
}

void sec_html_heat_map(FILE *out, const json_t *rows) {
    const size_t row_count = json_array_size(rows);
    const size_t column_count = json_string_length(json_array_get(rows, 0));
    const double fitting_side = fmin(HEAT_MAP_WIDTH / (double)column_count, HEAT_MAP_HEIGHT / (double)row_count);
    const double cell_side = fmax(MIN_CELL_SIDE, fmin(MAX_CELL_SIDE, fitting_side));

    fprintf(out, "<svg class='heat' viewBox='0 0 %zu %zu' width='%.0f' height='%.0f' role='img'>", column_count,
            row_count, cell_side * (double)column_count, cell_side * (double)row_count);
    for (size_t y = 0; y < row_count; y++) {
        const char *row = json_string_value(json_array_get(rows, y));
        if (row) draw_heat_row(out, row, y);
    }
    fputs("</svg>", out);
}

/* Returns NULL for a night that has no such number. */
static const json_t *trend_value(const json_t *trend, size_t night, const char *key) {
    return json_object_get(json_array_get(trend, night), key);
}

void sec_html_sparkline(FILE *out, const json_t *trend, const char *key) {
    const size_t night_count = json_array_size(trend);
    double largest = 0;
    for (size_t night = 0; night < night_count; night++)
        largest = fmax(largest, json_number_value(trend_value(trend, night, key)));
    if (largest == 0) return;

    const double inner_width = SPARKLINE_WIDTH - 2 * SPARKLINE_MARGIN;
    const double inner_height = SPARKLINE_HEIGHT - 2 * SPARKLINE_MARGIN;
    const double night_span = fmax((double)night_count - 1, 1);

    fprintf(out, "<svg viewBox='0 0 %d %d' width='%d' height='%d'>", SPARKLINE_WIDTH, SPARKLINE_HEIGHT, SPARKLINE_WIDTH,
            SPARKLINE_HEIGHT);
    fputs("<polyline class='line0' points='", out);
    for (size_t night = 0; night < night_count; night++) {
        const json_t *value = trend_value(trend, night, key);
        if (!value) continue;

        const double x = SPARKLINE_MARGIN + inner_width * (double)night / night_span;
        const double y = SPARKLINE_MARGIN + inner_height - inner_height * json_number_value(value) / largest;
        fprintf(out, "%.1f,%.1f ", x, y);
    }
    fputs("'/></svg>", out);

    const json_t *latest = trend_value(trend, night_count - 1, key);
    if (latest) fprintf(out, " %.3g", json_number_value(latest));
}
