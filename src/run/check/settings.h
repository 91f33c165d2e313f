/* The flags of `secant check`, as secant-check(1) describes them. */
#ifndef SEC_RUN_CHECK_SETTINGS_H
#define SEC_RUN_CHECK_SETTINGS_H

#include "core/dtype.h"
#include "core/option.h"

/* The value of `layout` with which every kind is tried. */
enum { SEC_NOT_CHOSEN = -1 };

/* Any other flag that is not given is NULL, 0 or empty. */
typedef struct {
    /* Which kernels to check. */
    const char *device;
    const char *kernel;
    secant_dtype dtype;
    const char *op; /* each target is a file with results of this op, which another program computed */

    /* Which cases to try. */
    sec_words shape;
    sec_words attributes;
    const char *values;
    int layout; /* a sec_layout */
    int64_t seed;
    bool thorough;
    bool quick;
    double budget;      /* in seconds, for each kernel */
    const char *inputs; /* a file of input values */
    const char *group;  /* where they are in that file */

    const char *precision; /* that they are judged at, in place of what the descriptor declares */

    /* How to run them. */
    sec_words compiler_flags;
    int64_t threads;
    double timeout; /* in seconds, for one call of a kernel */
    bool no_isolate;

    /* What to do beside checking, or in its place. */
    const char *save;
    const char *write_inputs;
    bool bench;

    const char *program; /* how Secant was called, for replays */

    /* If set, this is called with a line on how far a kernel's check has come, and with "" once it is over. */
    void (*progress)(const char *line);
} sec_check_settings;

#endif
