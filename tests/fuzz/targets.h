/* A fuzz target for each of Secant's own parsers. */
#ifndef SEC_TESTS_FUZZ_TARGETS_H
#define SEC_TESTS_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;

    /* Gives any bytes to the parser, and returns whether it accepted them. Aborts if what it accepted breaks the
     * parser's promises. It may write files in the current folder. */
    bool (*accepts)(const uint8_t *bytes, size_t size);
} fuzz_target;

/* Returns the target of that name, or NULL if there is none. */
const fuzz_target *fuzz_target_named(const char *name);

#endif
