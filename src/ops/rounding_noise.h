/* Rounding noise makes a reference imitate a correct kernel of lower precision: each value that such a kernel may
 * approximate or store is moved at random. The checker learns from such runs how large an error it must allow. */
#ifndef SEC_OPS_ROUNDING_NOISE_H
#define SEC_OPS_ROUNDING_NOISE_H

#include "core/random.h"

/* The most that a value is moved. */
typedef struct {
    double relative; /* as a fraction of the value; 0 turns all noise off */
    double near_one; /* absolute: the rounding error of a number near 1, in the kernel's arithmetic */
    double flushed;  /* absolute: what is lost when a tiny value is flushed to zero */
} sec_noise_sizes;

typedef struct {
    sec_noise_sizes size;
    uint64_t seed;
    uint64_t draws; /* so far */
} sec_noise_source;

/* The noise of the references that this thread runs. C++ includes this header too, and has no _Thread_local. */
extern __thread sec_noise_source sec_thread_noise;

/* Sets the noise of the references that this thread runs from now on. Sizes of 0 turn it off. */
void sec_set_rounding_noise(sec_noise_sizes size, uint64_t seed);

/* Returns this thread's next random factor, of either sign and with a size in [0.5, 1). */
static inline double sec_draw_noise(void) {
    const uint64_t index = sec_thread_noise.draws;
    sec_thread_noise.draws++;
    return sec_jitter(sec_thread_noise.seed, index);
}

#endif
