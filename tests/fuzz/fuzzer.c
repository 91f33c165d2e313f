/* libFuzzer's entry point, for the target that the variable SECANT_FUZZ names. */
#include "tests/fuzz/targets.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *name = getenv("SECANT_FUZZ");
    const fuzz_target *target = name ? fuzz_target_named(name) : NULL;
    if (!target) abort();

    target->accepts(bytes, size);
    return 0;
}
