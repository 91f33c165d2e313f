/* Which tensors grow from one checkpoint to the next. A blow-up starts before the first NaN. */
#ifndef SEC_RUN_INSPECT_GROWTH_H
#define SEC_RUN_INSPECT_GROWTH_H

#include "run/inspect/history.h"

enum { SEC_MOST_NAMED_GROWERS = 5 };

/* What has grown in one checkpoint: to at least twice the largest magnitude that it had in any before. */
typedef struct {
    int64_t count;

    struct {
        const char *name;
        double factor;
        double largest;
    } fastest[SEC_MOST_NAMED_GROWERS]; /* the fastest first */
} sec_growth;

/* Fills in one growth for each checkpoint, in order. */
int sec_measure_growth(const sec_history_of_run *history, sec_growth *growth);

#endif
