/* Prints the GFLOP/s of independent fused multiply-adds in float32, on vectors of VECTOR_BYTES. */
#include "core/clock.h"

#include <stdio.h>
#include <stdlib.h>

#ifndef VECTOR_BYTES
#define VECTOR_BYTES 16
#endif

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

enum {
    CHAINS = 12, /* independent sums: enough to hide the latency of an FMA, and few enough to stay in registers */
    ROUNDS = 150000000,
    SIMD_LANES = VECTOR_BYTES / sizeof(float)
};

int main(int argc, char **argv) {
    (void)argv;

    /* The sums depend on argc, and decide the exit status, so that the compiler can neither fold nor drop the loop. */
    const vector factor = (vector){0} + 0.999F;
    const vector addend = (vector){0} + (float)argc;
    vector sums[CHAINS];
    for (int k = 0; k < CHAINS; k++) sums[k] = addend + (float)k;

    const double start = sec_now();
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 12
        for (int k = 0; k < CHAINS; k++) sums[k] = sums[k] * factor + addend;
    }

    float total = 0;
    for (int k = 0; k < CHAINS; k++) total += sums[k][0];
    if (!(total > 0)) return EXIT_FAILURE;

    const double seconds = sec_now() - start;
    const double flops = 2.0 * ROUNDS * CHAINS * SIMD_LANES;
    printf("%.1f\n", 1e-9 * flops / seconds);
    return EXIT_SUCCESS;
}
