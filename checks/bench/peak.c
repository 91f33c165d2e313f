/* Prints the GFLOP/s of independent fused multiply-adds in float32, on vectors of VECTOR_BYTES. */
#include <stdio.h>
#include <time.h>

#ifndef VECTOR_BYTES
#define VECTOR_BYTES 16
#endif

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));
enum { CHAINS = 12, ROUNDS = 150000000, LANES = VECTOR_BYTES / 4 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int count, char **words) {
    const vector gain = (vector){0} + 0.999F, step = (vector){0} + (float)count;
    vector sum[CHAINS];
    float total = 0;
    (void)words;
    for (int k = 0; k < CHAINS; k++) sum[k] = step + (float)k;
    const double start = now();
    for (int round = 0; round < ROUNDS; round++)
#pragma GCC unroll 12
        for (int k = 0; k < CHAINS; k++) sum[k] = sum[k] * gain + step;
    for (int k = 0; k < CHAINS; k++) total += sum[k][0];
    return total > 0 ? printf("%.1f\n", 2e-9 * ROUNDS * CHAINS * LANES / (now() - start)) < 0 : 1;
}
