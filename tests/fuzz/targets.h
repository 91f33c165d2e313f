/* An entry for each parser of ours. It takes any bytes, and aborts if what it accepted breaks the parser's promise. */
#ifndef SEC_TESTS_FUZZ_TARGETS_H
#define SEC_TESTS_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    bool (*accepts)(const uint8_t *bytes, size_t size);
} fuzz_target;

/* The last has no name. They write files in the current folder. */
extern const fuzz_target fuzz_targets[];

#endif
