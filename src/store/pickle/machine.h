/* The stack machine that a pickle's opcodes drive, and the memory of its values. */
#ifndef SEC_STORE_PICKLE_MACHINE_H
#define SEC_STORE_PICKLE_MACHINE_H

#include "store/pickle/value.h"
#include "store/stream.h"

/* The limit that secant-limits(7) states. */
enum { SEC_PICKLE_MOST_BYTES = 1 << 28 };

/* It starts as {.stream = ..., .pool = ...}. */
typedef struct {
    sec_stream_reader *stream;
    sec_pool *pool; /* for the values */
    char *spare;    /* the rest of the pool's latest block */
    int64_t spare_bytes;
    int64_t used_bytes;

    sec_py_value *stack;
    int64_t depth;
    int64_t stack_capacity;

    sec_py_items marks; /* the depth at each that is open, as integers */
    int64_t most_marks; /* that have been open at once */
    sec_py_value *memo;
    int64_t memo_count;

    sec_py_items persistent; /* every value of that kind */
    bool has_stopped;
} sec_pickle_machine;

/* Releases all but the values. */
void sec_pickle_machine_close(sec_pickle_machine *machine);

/* Returns zeroed memory, or NULL with a message. */
void *sec_pickle_allocate(sec_pickle_machine *machine, int64_t size);

int sec_pickle_append(sec_pickle_machine *machine, sec_py_items *items, sec_py_value value);

int sec_pickle_push(sec_pickle_machine *machine, sec_py_value value);

/* Fails unless so many values lie above the latest mark. */
int sec_pickle_require(const sec_pickle_machine *machine, int64_t count);

/* Closes the latest mark, and gives the number of values above it. */
int sec_pickle_close_mark(sec_pickle_machine *machine, int64_t *count);

/* Keeps the top of the stack under a key. */
int sec_pickle_memoise(sec_pickle_machine *machine, uint64_t key);

/* Fails with the message that the pickle is damaged here, for some reason. */
int sec_pickle_fail(const sec_pickle_machine *machine, const char *reason);

#endif
