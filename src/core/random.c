/* Streams of random numbers, from GSL's Tausworthe generator. */
#include "core/random.h"

#include <gsl/gsl_randist.h>
#include <gsl/gsl_rng.h>

struct sec_random {
    gsl_rng generator;
};

/* gsl_rng_alloc would abort the host program when memory runs out, so the state comes from the pool, at the size that
 * the generator's type asks for. */
sec_random *sec_random_new(sec_pool *pool) {
    sec_random *random = SEC_NEW(pool, sec_random, 1);
    void *state = sec_pool_alloc(pool, 1, gsl_rng_taus2->size);
    if (!random || !state) return NULL;

    random->generator = (gsl_rng){.type = gsl_rng_taus2, .state = state};
    return random;
}

void sec_random_seed(sec_random *random, uint64_t seed, uint64_t stream) {
    const uint64_t mixed = sec_hash(sec_hash(seed, 0), stream);

    /* The generator takes a seed of 32 bits. */
    gsl_rng_set(&random->generator, (unsigned long)(mixed >> 32));
}

double sec_uniform(sec_random *random) {
    return gsl_rng_uniform(&random->generator);
}

double sec_normal(sec_random *random) {
    return gsl_ran_gaussian_ziggurat(&random->generator, 1);
}

int64_t sec_random_below(sec_random *random, int64_t bound) {
    return (int64_t)(sec_uniform(random) * (double)bound);
}
