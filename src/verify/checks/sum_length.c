#include "verify/checks/sum_length.h"

#include <math.h>

enum {
    FIRST_MOVED = 4,    /* elements that the first run moves, on average */
    GROWTH = 4,         /* each further run moves so many times more */
    SHORTEST_SUM = 32,  /* a shorter sum errs by no more than its terms do */
    RANDOM_STREAM = 999 /* keeps these random numbers apart from those of the tensors and of the perturbed runs */
};

/* A moved element is multiplied by this, which shows even in a long sum of f32 numbers. */
static const double MOVE = 15. / 16;

double sec_most_terms(const sec_case_run *run, const sec_operand *result) {
    int64_t terms = run->elements / result->count;
    SEC_EACH (argument, run->arguments)
        for (int axis = 0; axis < argument->shape.rank; axis++) terms = SEC_MAX(terms, argument->shape.shape[axis]);
    return (double)terms;
}

/* Moves one element in every `period` of each input. */
static int run_with_some_moved(const sec_sum_search *search, int64_t period) {
    sec_arrays arguments = *search->arguments;
    SEC_EACH (input, search->run->in) {
        if (!sec_spec_is_real(input->spec)) continue;
        double *moved = sec_array(search->scratch, input);
        memcpy(moved, sec_array(search->arguments, input), (size_t)input->count * sizeof *moved);
        sec_set_array(&arguments, input, moved);

        const uint64_t key = sec_hash(sec_hash(search->run->test_case->seed, RANDOM_STREAM), (uint64_t)input->tensor);
        for (int64_t first = 0; first < input->count; first += period) {
            const int64_t i = first + (int64_t)(sec_hash(key, (uint64_t)(first + period)) % (uint64_t)period);
            if (i < input->count && sec_spec_allows(input->spec, moved[i] * MOVE)) moved[i] *= MOVE;
        }
    }
    return sec_harness_run(search->harness, &arguments, search->scratch);
}

/* Returns the terms that the latest run shows a result to have: 0 if it did not change, and infinity if all of it did.
 */
static double terms_shown(const sec_sum_search *search, const sec_operand *result, int64_t period) {
    const double *unmoved = sec_array(search->unmoved, result);
    const double *moved = sec_array(search->scratch, result);

    int64_t changed = 0;
    for (int64_t i = 0; i < result->count; i++) changed += isfinite(unmoved[i]) && moved[i] != unmoved[i];
    return -log1p(-(double)changed / (double)result->count) * (double)period;
}

int sec_measure_sum_lengths(const sec_sum_search *search, double *terms) {
    int64_t movable = 0;
    SEC_EACH (input, search->run->in)
        if (sec_spec_is_real(input->spec)) movable += input->count;

    const int results = sec_operand_count(search->results);
    for (int k = 0; k < results; k++) terms[k] = 0;

    /* A result that the run before left as it was has no more terms than that run's period, by and large. */
    double most_terms = (double)movable;
    int unknown = results;
    for (int64_t period = movable / FIRST_MOVED; period >= SHORTEST_SUM / GROWTH && unknown > 0; period /= GROWTH) {
        const int status = run_with_some_moved(search, period);
        if (status == SEC_UNSUPPORTED) continue;
        if (status) return status;

        for (int k = 0; k < results; k++) {
            if (terms[k] > 0) continue;
            terms[k] = fmin(terms_shown(search, &search->results.first[k], period), most_terms);
            if (terms[k] > 0) unknown--;
        }
        most_terms = (double)period;
    }

    for (int k = 0; k < results; k++)
        if (terms[k] < SHORTEST_SUM) terms[k] = 0;
    return 0;
}
