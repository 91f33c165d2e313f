/* libFuzzer's entry, for the target that SECANT_FUZZ names. */
#include "tests/fuzz/targets.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *name = getenv("SECANT_FUZZ");
    for (const fuzz_target *target = fuzz_targets; name && target->name; target++)
        if (strcmp(target->name, name) == 0) return target->accepts(bytes, size), 0;
    abort();
}
