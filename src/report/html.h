/* What the HTML writer's two files share. */
#ifndef SEC_REPORT_HTML_H
#define SEC_REPORT_HTML_H

#include "report/writers.h"

#include <jansson.h>

/* Series of [step, value]; the second may be NULL. */
void sec_html_curves(FILE *out, const json_t *first, const json_t *second, bool is_logarithmic);
void sec_html_heat(FILE *out, const json_t *rows);

/* One figure of each point of a trend, and its latest value. */
void sec_html_spark(FILE *out, const json_t *trend, const char *key);

#endif
