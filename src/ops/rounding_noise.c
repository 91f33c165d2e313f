/* Holds each thread's rounding noise. */
#include "ops/rounding_noise.h"

__thread sec_noise_source sec_thread_noise;

void sec_set_rounding_noise(sec_noise_sizes size, uint64_t seed) {
    sec_thread_noise = (sec_noise_source){.size = size, .seed = seed};
}
