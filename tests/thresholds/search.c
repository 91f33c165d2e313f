#include "tests/thresholds/search.h"

#include "core/random.h"
#include "tests/thresholds/functions.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define NAMED(constant) [constant] = #constant

static const int64_t lengths[] = {1, 2, 3, 5, 8, 20, 50, 150, 1000};

enum { MOST_FOR_MATRICES = 150, MOST_FOR_JACOBIANS = 50, SEEDS = 1000 };

/* Returns the next number below a limit, from a counter. */
static int draw(uint64_t *state, int limit) {
    *state = sec_hash(*state, 1);
    return (int)(*state % (uint64_t)SEC_MAX(limit, 1));
}

static int count_functions(void) {
    int count = 0;
    while (test_functions[count].name) count++;
    return count;
}

/* The function of the old scenario is the likeliest to serve again, so it is drawn half of the time. */
static scenario random_scenario(uint64_t state, const witness *old) {
    static const secant_dtype dtypes[] = {SECANT_F32, SECANT_F64, SECANT_F16, SECANT_BF16};
    const test_function *function = &test_functions[draw(&state, count_functions())];
    if (draw(&state, 2)) function = test_function_named(old->shown_by.function);
    const bool is_faulty = old->without == WRONG_PASS;

    scenario drawn = {.function = function->name};
    drawn.dtype = dtypes[draw(&state, SEC_COUNT(dtypes))];
    drawn.method = (check_method)draw(&state, function->op ? METHODS : BUILT_IN_REFERENCE);
    drawn.n = lengths[draw(&state, SEC_COUNT(lengths))];
    drawn.values = draw(&state, 3) ? (sec_value_kind)draw(&state, SEC_VALUE_KINDS) : SEC_ORDINARY;
    drawn.seed = (uint64_t)draw(&state, SEEDS);
    drawn.fault = is_faulty ? (planted_fault)(1 + draw(&state, FAULTS - 1)) : NO_FAULT;

    if (function->takes_matrix) drawn.n = SEC_MIN(drawn.n, MOST_FOR_MATRICES);
    if (drawn.method == THOROUGH) drawn.n = SEC_MIN(drawn.n, MOST_FOR_JACOBIANS);
    return drawn;
}

static void print_in_capitals(const char *prefix, const char *name) {
    printf("%s", prefix);
    for (const char *letter = name; *letter; letter++) putchar(toupper(*letter));
}

static void print_witness(const witness *row) {
    static const char *const methods[METHODS] = {
        NAMED(FINITE_DIFFERENCES), NAMED(ON_USER_INPUTS),           NAMED(THOROUGH),           NAMED(USER_REFERENCE),
        NAMED(USER_AUTOGRAD),      NAMED(REFERENCE_ON_USER_INPUTS), NAMED(BUILT_IN_REFERENCE),
    };
    static const char *const faults[FAULTS] = {
        NAMED(NO_FAULT),
        NAMED(GRADIENT_ZERO),
        NAMED(GRADIENT_1_PERCENT),
        NAMED(GRADIENT_30_PERCENT),
        NAMED(LAST_GRADIENT_30_PERCENT),
        NAMED(SHARED_GRADIENT_ERROR),
        NAMED(MIDDLE_GRADIENT_LEAK),
        NAMED(OUTPUT_20_ROUNDINGS),
        NAMED(OUTPUT_1_PERCENT),
        NAMED(LAST_OUTPUT_100_ROUNDINGS),
        NAMED(LAST_OUTPUT_PLUS_ONE),
        NAMED(THIRD_CALL_DIFFERS),
        NAMED(OVERWRITES_ACCUMULATOR),
    };
    const scenario *found = &row->shown_by;

    printf("# %s has the verdict %s in {\"%s\"", row->name, sec_verdict_name(row->verdict), found->function);
    print_in_capitals(", SECANT_", sec_dtype(found->dtype)->name);
    printf(", %s, %" PRId64, methods[found->method], found->n);
    print_in_capitals(", SEC_", sec_value_names[found->values]);
    printf(", %" PRIu64 ", %s}\n", found->seed, faults[found->fault]);
}

/* A function that fails with no planted fault is not correct in that dtype, and shows nothing of a threshold. */
static bool fails_without_fault(scenario chosen) {
    chosen.fault = NO_FAULT;
    return run_scenario(&chosen).verdict == SEC_FINDING;
}

bool search_for_scenario(const witness *old, int tries) {
    witness row = *old;
    for (int attempt = 0; attempt < tries; attempt++) {
        row.shown_by = random_scenario((uint64_t)attempt, old);

        const witness_results results = run_witness(&row);
        row.verdict = results.with.verdict;
        if (!has_gone_wrong(row.without, &results) || fails_without_fault(row.shown_by)) continue;

        print_witness(&row);
        return true;
    }
    return false;
}
