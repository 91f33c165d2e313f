/* The test for a common factor, on a bf16 tensor of normal numbers whose errors are those of real rounding. */
#include "verify/checks/common_factor.h"
#include "core/random.h"
#include "core/tensor.h"
#include "tests/tap.h"

#include <math.h>

enum { BATCH = 4, ROWS = 32, COLUMNS = 64, COUNT = BATCH * ROWS * COLUMNS, RUNS = 12 };

static const double EPS = 0x1p-7;

static double values[COUNT];
static double noise[COUNT];

typedef double (*factor_at)(int64_t position, uint64_t run);

static void round_with_factors(factor_at factor, uint64_t run, double *rounded) {
    for (int64_t i = 0; i < COUNT; i++) rounded[i] = values[i] * factor(i, run);
    sec_round(rounded, SECANT_BF16, COUNT);
}

/* Returns whether a kernel's factors pass, after the test has seen runs with other factors, unless those are NULL. */
static bool passes(factor_at of_kernel, factor_at of_runs) {
    static double rounded[COUNT];
    const secant_tensor shape = sec_tensor(NULL, SECANT_BF16, 3, (const int64_t[]){BATCH, ROWS, COLUMNS});
    const sec_expected expected = {
        .values = values, .count = COUNT, .dtype = SECANT_BF16, .precision = sec_storage_precision(SECANT_BF16)};

    sec_pool pool = {0};
    sec_factor_test test = {.expected = &expected, .noise = noise, .eps = EPS};
    const int status = sec_factor_test_open(&test, &shape, &pool);
    for (uint64_t run = 1; of_runs && run <= RUNS; run++) {
        round_with_factors(of_runs, run, rounded);
        sec_factor_test_add_run(&test, rounded);
    }

    round_with_factors(of_kernel, 0, rounded);
    const bool has_passed = status == 0 && sec_factor_test_score(&test, rounded) <= 1;
    sec_pool_free(&pool);
    return has_passed;
}

/* clang-format off */
#define FACTOR(name, expression) \
    static double name(int64_t i, uint64_t run) { (void)i; (void)run; return (expression); }
/* clang-format on */

FACTOR(exact, 1)
FACTOR(worst_rounded_scale, 1 + EPS / 2)
FACTOR(all_1_percent, 1.01)
FACTOR(one_batch_1_percent, i / ROWS / COLUMNS == 2 ? 0.99 : 1)
FACTOR(one_column_1_percent, i % COLUMNS == 5 ? 1.01 : 1)
FACTOR(one_row_1_percent, i / COLUMNS == 77 ? 1.01 : 1)
FACTOR(each_row_scatters, 1 + 0.02 * sec_jitter(run, (uint64_t)(i / COLUMNS)))
FACTOR(one_row_20_percent, i / COLUMNS == 77 ? 1.2 : 1)

int main(void) {
    sec_pool pool = {0};
    sec_random *random = sec_random_new(&pool);
    sec_random_seed(random, 1, 0);
    for (int i = 0; i < COUNT; i++) {
        values[i] = sec_normal(random);
        noise[i] = EPS / 4 * fmax(fabs(values[i]), 1);
    }
    sec_pool_free(&pool);

    OK(passes(exact, NULL), "rounding alone shows no factor");
    OK(passes(worst_rounded_scale, NULL), "nor does a scale that was itself rounded to bf16");
    OK(!passes(all_1_percent, exact), "1%% on the whole tensor fails");
    OK(!passes(one_batch_1_percent, exact), "and on one index of the first axis");
    OK(!passes(one_column_1_percent, exact), "and of the last");
    OK(!passes(one_row_1_percent, exact), "and on one row of 64 elements");

    OK(!passes(each_row_scatters, exact), "a factor of its own on each row fails");
    OK(passes(each_row_scatters, each_row_scatters), "unless the perturbed runs have such factors too");
    OK(!passes(one_row_20_percent, each_row_scatters), "which do not excuse a far larger one");
    OK(!passes(all_1_percent, each_row_scatters), "nor one that does not average out over the rows");
    return tap_done();
}
