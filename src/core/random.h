/* Replayable random numbers: GSL streams for distributions, and a hash for values that are needed by index. */
#ifndef SEC_CORE_RANDOM_H
#define SEC_CORE_RANDOM_H

#include "core/pool.h"

#include <stdint.h>

typedef struct sec_random sec_random;

/* Returns a generator that lasts as long as the pool, or NULL with a message. It must be seeded before it is used. */
sec_random *sec_random_new(sec_pool *pool);

/* Restarts the generator at one of the streams of a seed. */
void sec_random_seed(sec_random *random, uint64_t seed, uint64_t stream);

double sec_uniform(sec_random *random); /* in [0, 1) */
double sec_normal(sec_random *random);
int64_t sec_below(sec_random *random, int64_t bound);

/* The SplitMix64 output function at position `index` of the sequence `key`. */
static inline uint64_t sec_hash(uint64_t key, uint64_t index) {
    uint64_t z = key + (index + 1) * 0x9e3779b97f4a7c15ULL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
}

/* A hash as a number in [0, 1). */
static inline double sec_fraction(uint64_t hash) { return (double)(hash >> 11) * 0x1p-53; }

/* A random sign times a size in [0.5, 1): never near zero, and never equal to another. */
static inline double sec_jitter(uint64_t key, uint64_t index) {
    union {
        uint64_t bits;
        double value;
    } number = {(sec_hash(key, index) & 0x800fffffffffffffULL) | 0x3fe0000000000000ULL};
    return number.value;
}

#endif
