/* The pictures of the HTML report, as inline SVG that takes its colours from the page. */
#include "report/html.h"

#include <math.h>

static double coordinate(const json_t *series, size_t k, int axis, bool is_logarithmic) {
    const double value = json_number_value(json_array_get(json_array_get(series, k), (size_t)axis));
    return axis && is_logarithmic ? log10(value) : value;
}

void sec_html_curves(FILE *out, const json_t *first, const json_t *second, bool is_logarithmic) {
    enum { LEFT = 62, RIGHT = 392, TOP = 10, BOTTOM = 140 };
    const json_t *const series[] = {first, second};
    double low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
    for (int s = 0; s < 2; s++)
        for (size_t k = 0; k < 2 * json_array_size(series[s]); k++) {
            const double value = coordinate(series[s], k / 2, k % 2, is_logarithmic);
            if (isfinite(value)) low[k % 2] = fmin(low[k % 2], value), high[k % 2] = fmax(high[k % 2], value);
        }
    if (!(low[1] <= high[1])) return;
    fprintf(out, "<svg viewBox='0 0 400 162' width='400' role='img'><path class='axis' d='M%d %dV%dH%d'/>", LEFT, TOP,
            BOTTOM, RIGHT);
    for (int end = 0; end < 2; end++) {
        const double y = (end ? high : low)[1];
        fprintf(out,
                "<text x='%d' y='%d' text-anchor='end'>%.3g</text><text x='%d' y='157' text-anchor='%s'>%s%.0f</text>",
                LEFT - 5, end ? TOP + 6 : BOTTOM, is_logarithmic ? pow(10, y) : y, end ? RIGHT : LEFT,
                end ? "end" : "start", end ? "step " : "", (end ? high : low)[0]);
    }
    for (int s = 1; s >= 0; s--) {
        fprintf(out, "<polyline class='line%d' points='", s);
        for (size_t k = 0; k < json_array_size(series[s]); k++) {
            const double x = (coordinate(series[s], k, 0, false) - low[0]) / fmax(high[0] - low[0], 1),
                         y = (coordinate(series[s], k, 1, is_logarithmic) - low[1]) / fmax(high[1] - low[1], 1e-300);
            if (isfinite(y)) fprintf(out, "%.1f,%.1f ", LEFT + x * (RIGHT - LEFT), BOTTOM - y * (BOTTOM - TOP));
        }
        fputs("'/>", out);
    }
    fputs("</svg>", out);
}

void sec_html_heat(FILE *out, const json_t *rows) {
    const size_t height = json_array_size(rows), width = json_string_length(json_array_get(rows, 0));
    const double side = fmax(5, fmin(28, fmin(384.0 / (double)width, 192.0 / (double)height)));
    fprintf(out, "<svg class='heat' viewBox='0 0 %zu %zu' width='%.0f' height='%.0f' role='img'>", width, height,
            side * (double)width, side * (double)height);
    for (size_t y = 0; y < height; y++) {
        const char *row = json_string_value(json_array_get(rows, y));
        for (size_t x = 0, run; row && row[x]; x += run) {
            for (run = 1; row[x + run] == row[x];) run++;
            if (row[x] == '0') continue;
            fprintf(out, "<rect x='%zu' y='%zu' width='%zu' height='1' ", x, y, run);
            row[x] == 'x' ? fputs("class='nonfinite'/>", out)
                          : fprintf(out, "opacity='%.2f'/>", pow((row[x] - '0') / 9.0, 2));
        }
    }
    fputs("</svg>", out);
}

/* The scale starts at zero, so that noise looks like noise. */
void sec_html_spark(FILE *out, const json_t *trend, const char *key) {
    const size_t count = json_array_size(trend);
    double top = 0, latest = NAN;
    for (size_t k = 0; k < count; k++)
        top = fmax(top, json_number_value(json_object_get(json_array_get(trend, k), key)));
    if (!top) return;
    fputs("<svg viewBox='0 0 84 20' width='84' height='20'><polyline class='line0' points='", out);
    for (size_t k = 0; k < count; k++) {
        const json_t *value = json_object_get(json_array_get(trend, k), key);
        latest = value ? json_number_value(value) : NAN;
        if (value)
            fprintf(out, "%.1f,%.1f ", 2 + 80.0 * (double)k / fmax((double)count - 1, 1), 18 - 16 * latest / top);
    }
    fputs("'/></svg>", out);
    if (!isnan(latest)) fprintf(out, " %.3g", latest);
}
