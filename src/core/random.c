#include "core/random.h"

#include <gsl/gsl_randist.h>
#include <gsl/gsl_rng.h>

static gsl_rng generator(sec_random *random) { return (gsl_rng){.type = gsl_rng_taus2, .state = random->state}; }

sec_random sec_random_stream(uint64_t seed, uint64_t stream) {
    sec_random random;
    gsl_rng rng = generator(&random);
    gsl_rng_set(&rng, (unsigned long)(sec_hash(sec_hash(seed, 0), stream) >> 32));
    return random;
}

double sec_uniform(sec_random *random) {
    gsl_rng rng = generator(random);
    return gsl_rng_uniform(&rng);
}

double sec_normal(sec_random *random) {
    gsl_rng rng = generator(random);
    return gsl_ran_gaussian_ziggurat(&rng, 1);
}

int64_t sec_below(sec_random *random, int64_t bound) { return (int64_t)(sec_uniform(random) * (double)bound); }
