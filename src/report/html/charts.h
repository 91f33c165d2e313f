/* The charts of the HTML report, as inline SVG that takes its colours from the page. */
#ifndef SEC_REPORT_HTML_CHARTS_H
#define SEC_REPORT_HTML_CHARTS_H

#include <jansson.h>
#include <stdio.h>

typedef enum { SEC_LINEAR_SCALE, SEC_LOG_SCALE } sec_chart_scale;

/* Plots a solid curve and a dashed one, which may be NULL. Each is a list of [step, value]. */
void sec_html_line_chart(FILE *out, const json_t *solid, const json_t *dashed, sec_chart_scale scale);

/* Draws a heat map. `rows` is a list of strings with a character for each cell: from '0' for no error to '9' for the
 * largest, or 'x' for an error that is not finite. */
void sec_html_heat_map(FILE *out, const json_t *rows);

/* Draws a sparkline of the number under `key` in each object of `trend`, and prints the latest value after it. The
 * scale starts at zero, so that noise looks like noise. */
void sec_html_sparkline(FILE *out, const json_t *trend, const char *key);

#endif
