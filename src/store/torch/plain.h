/* The plain values of a pickle, which become attributes: numbers, strings, and lists of those. */
#ifndef SEC_STORE_TORCH_PLAIN_H
#define SEC_STORE_TORCH_PLAIN_H

#include "store/listing.h"
#include "store/pickle/value.h"
#include "store/raw.h"

/* The limits that secant-limits(7) states. A pickle may refer to one object many times, and each time counts. */
enum { SEC_PICKLE_MOST_DEPTH = 100, SEC_PICKLE_MOST_VISITS = 1 << 25 };

typedef struct {
    sec_file *file;
    sec_byte_source source; /* of the pickle */
    int64_t visits;
} sec_pickle_walk;

/* Counts a visit of a value at some depth, and fails beyond either limit. */
int sec_pickle_visit(sec_pickle_walk *walk, int depth);

/* Tells whether a value is plain. An empty dict is, and any other is not. */
int sec_test_plain(sec_pickle_walk *walk, sec_py_value value, int depth, bool *is_plain);

/* Gives the text of a plain value, in `pool`. Anything else in it is given by the name of its class. */
int sec_plain_text(sec_pickle_walk *walk, sec_py_value value, sec_pool *pool, const char **text);

#endif
