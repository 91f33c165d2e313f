#include "verify/served_sizes.h"

#include "verify/case/shapes.h"
#include "verify/case/sweep.h"

/* The sizes that are tried are the powers of two between these. */
enum { LEAST_FIRST_SIZE = 16, LEAST_SHORT_SIZE = 4, LARGEST_SIZE = 256 };

/* A shape is not tried if it has more elements. */
enum { MOST_ELEMENTS = 1 << 20 };

typedef struct {
    sec_shape_rules rules;
    const sec_runner *runner;
    sec_case_result latest;
    bool has_stopped; /* a call has ended the check */
} size_search;

/* A case in which the kernel fails is served, and the sweep will report it. */
static bool is_served(size_search *search, sec_case test_case) {
    if (search->has_stopped || !sec_case_is_valid(search->rules.signature, &test_case)) return false;

    test_case.purpose = SEC_TRY_KERNEL;
    search->runner->run(search->runner->context, &test_case, &search->latest);
    search->has_stopped = search->latest.verdict == SEC_ERROR;
    return search->latest.verdict != SEC_SKIP;
}

static sec_case with_size(const size_search *search, sec_case test_case, int dim, int64_t size) {
    sec_resize_dim(&search->rules, &test_case, dim, size);
    return test_case;
}

static sec_case with_every_size(const size_search *search, sec_case test_case, int64_t size) {
    for (int d = 0; d < search->rules.signature->dims; d++) sec_resize_dim(&search->rules, &test_case, d, size);
    sec_make_valid(&search->rules, &test_case, 0);
    return test_case;
}

/* Gives the example, or else a shape of equal sizes, that the kernel serves. Returns whether there is one. */
static bool find_any_shape(size_search *search, const sec_case *usual, sec_case *served) {
    const sec_signature *signature = search->rules.signature;
    const int64_t *example = search->rules.constraints->example_dim;

    *served = *usual;
    for (int d = 0; d < signature->dims && example[0]; d++) sec_resize_dim(&search->rules, served, d, example[d]);
    if (example[0] && is_served(search, *served)) return true;

    for (int64_t size = LEAST_FIRST_SIZE; size <= LARGEST_SIZE; size *= 2) {
        *served = with_every_size(search, *usual, size);
        sec_shrink_to_budget(&search->rules, served, MOST_ELEMENTS);
        if (is_served(search, *served)) return true;
    }
    return false;
}

/* Returns the least power of two from `least` at which one dimension of a served case is served, or else its size. */
static int64_t least_served_size(size_search *search, const sec_case *served, int dim, int64_t least) {
    for (int64_t size = least; size < served->dim[dim] && size <= LARGEST_SIZE; size *= 2) {
        const sec_case smaller = with_size(search, *served, dim, size);
        if (is_served(search, smaller)) return smaller.dim[dim];
    }
    return served->dim[dim];
}

/* Moves each dimension of a served case to its usual size, or else as near to that as the kernel allows. */
static void approach_usual_shape(size_search *search, const sec_case *usual, sec_case *served) {
    for (int d = 0; d < search->rules.signature->dims; d++) {
        const bool serves_usual_size = is_served(search, with_size(search, *served, d, usual->dim[d]));
        served->dim[d] = serves_usual_size ? usual->dim[d] : least_served_size(search, served, d, LEAST_FIRST_SIZE);
    }
}

static void find_short_sizes(size_search *search, const sec_case *served, int64_t *short_dim) {
    if (is_served(search, with_every_size(search, *served, 3))) return;

    for (int d = 0; d < search->rules.signature->dims; d++) {
        if (is_served(search, with_size(search, *served, d, 3))) continue;
        short_dim[d] = least_served_size(search, served, d, LEAST_SHORT_SIZE);
    }
}

static bool has_free_dim(const sec_signature *signature, const sec_constraints *constraints) {
    for (int d = 0; d < signature->dims; d++)
        if (!constraints->dim[d]) return true;
    return false;
}

void sec_find_served_sizes(const sec_subject *subject, const sec_runner *runner, sec_constraints *constraints) {
    if (!has_free_dim(&subject->signature, constraints)) return;
    size_search search = {.rules = {.signature = &subject->signature, .constraints = constraints}, .runner = runner};

    sec_case usual = sec_first_case(subject, constraints);
    usual.seed = constraints->seed;
    usual.declared = constraints->declared;

    sec_case served = usual;
    if (!is_served(&search, usual)) {
        if (!find_any_shape(&search, &usual, &served)) return;
        approach_usual_shape(&search, &usual, &served);
        memcpy(constraints->first_dim, served.dim, sizeof constraints->first_dim);
    }
    find_short_sizes(&search, &served, constraints->short_dim);
}
