/* A Python process that runs a module of Secant's package, and that may crash or hang. It reports in lines of JSON. */
#ifndef SEC_RUN_CHECK_PYTHON_WORKER_H
#define SEC_RUN_CHECK_PYTHON_WORKER_H

#include "core/worker.h"

#include <jansson.h>

typedef struct {
    const char *interpreter;
    pid_t pid; /* 0 once it has ended */
    int pipe_fd;
    char *unread; /* what has come through the pipe, from the start of a line */
    size_t unread_size;
} sec_python_worker;

/* Runs `main` of a module, in the interpreter that SECANT_PYTHON names, with some words and then NULL as its arguments.
 * The worker is closed even if starting it failed. */
int sec_python_worker_start(sec_python_worker *worker, const char *module, const char *const *words);

/* Waits for the next report, which the caller releases. Returns NULL if the worker has ended, or has been killed for
 * making none in so many seconds, and then says which in `end`. */
json_t *sec_python_worker_next(sec_python_worker *worker, double timeout, sec_turn *end);

void sec_python_worker_close(sec_python_worker *worker);

#endif
