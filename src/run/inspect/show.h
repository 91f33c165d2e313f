/* The job behind `secant show`. */
#ifndef SEC_RUN_INSPECT_SHOW_H
#define SEC_RUN_INSPECT_SHOW_H

#include "core/result.h"
#include "store/file.h"

#include <stdio.h>

typedef struct {
    sec_read_options read;
    bool all;     /* print every value, however many */
    bool csv;     /* print only the values, as CSV */
    bool as_json; /* put numbers into the result, and print no text for them */
} sec_show_settings;

/* Prints a slice of a tensor to `out`, which takes it as a stream since it may be as large as the tensor. If `slice` is
 * NULL it prints the whole tensor. If `tensor_name` is NULL it prints the file's only tensor, or describes the run if
 * the file is a checkpoint. */
int sec_run_show(const sec_show_settings *settings, const char *path, const char *tensor_name, const char *slice,
                 FILE *out, sec_report *report);

#endif
