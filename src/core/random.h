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

/* Draws a uniform number in [0, 1). */
double sec_uniform(sec_random *random);

/* Draws from the standard normal distribution. */
double sec_normal(sec_random *random);

/* Draws a uniform integer from 0 to below `bound`. */
int64_t sec_random_below(sec_random *random, int64_t bound);

/* Returns 64 random bits: output number `index` of the SplitMix64 generator with the seed `key`. */
static inline uint64_t sec_hash(uint64_t key, uint64_t index) {
    uint64_t z = key + (index + 1) * 0x9e3779b97f4a7c15ULL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
}

/* Returns the upper 53 bits of a hash as a number in [0, 1). */
static inline double sec_hash_fraction(uint64_t hash) {
    return (double)(hash >> 11) * 0x1p-53;
}

/* Returns an index that is the same for equal values, so that they draw the same random number. */
static inline uint64_t sec_hash_of_value(double value) {
    const union {
        double value;
        uint64_t bits;
    } number = {.value = value == 0 ? 0 : value};

    return sec_hash(number.bits, 0);
}

/* Returns a number of random sign with a random size in [0.5, 1), from sec_hash. As a factor for a perturbation it is
 * never near zero, and practically never equal to another. */
static inline double sec_jitter(uint64_t key, uint64_t index) {
    const uint64_t sign_and_fraction = sec_hash(key, index) & 0x800fffffffffffffULL;
    const uint64_t exponent_of_one_half = 0x3fe0000000000000ULL;

    union {
        uint64_t bits;
        double value;
    } number = {.bits = sign_and_fraction | exponent_of_one_half};

    return number.value;
}

#endif
