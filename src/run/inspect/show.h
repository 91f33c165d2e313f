/* The job behind `secant show`. */
#ifndef SEC_RUN_INSPECT_SHOW_H
#define SEC_RUN_INSPECT_SHOW_H

#include "run/common/tensor_summary.h"
#include "store/slice.h"

#include <stdio.h>

typedef struct {
    sec_read_options read;
    bool all, csv;
    bool as_json; /* put the values in the result, and write no text */
} sec_show_settings;

/* `tensor` and `slice` may be NULL. The text, which may be as large as the tensor, goes to `out`. */
int sec_run_show(const sec_show_settings *settings, const char *path, const char *tensor, const char *slice, FILE *out,
                 sec_report *report);

/* show_values.c */
enum { SEC_SHOWN_WHOLE = 1000 };
typedef enum { SEC_AS_EDGES, SEC_AS_ALL, SEC_AS_CSV, SEC_AS_JSON_LISTS } sec_style;

typedef struct {
    sec_cursor cursor;
    sec_slice slice;
} sec_view;

/* Returns the rank. */
int sec_view_shape(const sec_view *view, int64_t *shape);
int sec_view_print(sec_view *view, sec_style style, FILE *out);

/* show_run.c: a checkpoint's configuration and loss curve. */
int sec_show_run(const char *path, FILE *out, sec_report *report);

#endif
