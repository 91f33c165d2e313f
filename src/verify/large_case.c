#include "verify/large_case.h"

#include "core/text.h"
#include "verify/case_checks.h"
#include "verify/checks/mismatch.h"
#include "verify/checks/repeated_rows.h"
#include "verify/exec/generate.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LEAST_ELEMENTS = 320000, /* of a case that is worth the trouble */
    LEAST_ELEMENTS_FOR_DIFFERENCES =
        100000,               /* the same for one of the sweep's model sizes, if it would take finite differences */
    SAMPLED_ELEMENTS = 15000, /* the small case is at most this large, unless it has the shortest period */
    LEAST_SAVING = 4,         /* a factor between the rows of the two cases */
    FILLED_FRACTION = 16      /* with blank rows, the first and the last of so many parts are not blank */
};

/* Larger tensors than this, all together, are mostly blank. */
static const double MOST_FILLED_BYTES = 0x1p32;

/* None divides 2^16 - 1, the most blocks of a CUDA grid, or any other such limit below it. */
static const int64_t periods[] = {19, 37, 61, 101, 211, 401, 809, 1601, 3203, 6421, 12841};

/* It serves where rows are long, though it divides 63 and 4095. */
enum { SHORTEST_PERIOD = 7 };

/* How one large case is to be checked. */
typedef struct {
    int dim;
    sec_row_pattern pattern;
    sec_case small;
} row_plan;

static bool is_worth_it(const sec_subject *subject, const sec_case *test_case) {
    static const sec_excuses no_excuses;
    const bool is_plain = test_case->purpose == SEC_CHECK_CASE && test_case->layout == SEC_PACKED && !test_case->saves;
    if (!is_plain || sec_subject_has_any_input(subject)) return false;
    if (memcmp(&test_case->excused, &no_excuses, sizeof no_excuses) != 0) return false;

    const bool has_true_gradients = sec_subject_has_built_in_reference(subject) || subject->user_reference.backward;
    const bool is_slow = test_case->is_at_model_size && subject->kernel.backward && !has_true_gradients;
    return sec_case_elements(&subject->signature, test_case) >
           (is_slow ? LEAST_ELEMENTS_FOR_DIFFERENCES : LEAST_ELEMENTS);
}

/* Returns whether a tensor has a dimension as one whole axis, or else is an input that has nothing to do with it. */
static bool can_be_cut_into_rows(const sec_spec *spec, bool is_input, int dim) {
    if (spec->sparse || sec_extent_uses(&spec->bound, dim)) return false;

    int axes = 0;
    for (int axis = 0; axis < spec->rank; axis++) {
        if (!sec_extent_uses(&spec->extent[axis], dim)) continue;
        if (!sec_extent_is_dim(&spec->extent[axis], dim)) return false;
        axes++;
    }
    return axes == 1 || (axes == 0 && is_input);
}

static bool could_be_independent(const sec_signature *signature, int dim) {
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        const sec_spec *spec = &signature->tensor[k];
        if (!spec->saved && !can_be_cut_into_rows(spec, k < signature->inputs, dim)) return false;
    }
    return true;
}

/* The bytes of the tensors that the kernel reads, and of those that it writes. */
typedef struct {
    double arguments;
    double results;
} call_bytes;

static call_bytes bytes_of_call(const sec_subject *subject, const sec_case *test_case) {
    const sec_signature *signature = &subject->signature;
    call_bytes bytes = {0};
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        secant_tensor tensor;
        if (sec_spec_tensor(&signature->tensor[k], sec_case_sizes(test_case), subject->kernel.dtype, &tensor)) continue;

        const double of_values = (double)sec_tensor_bytes(&tensor);
        const double of_gradient = sec_subject_differentiates(subject, k) ? of_values : 0;
        bytes.arguments += k < signature->inputs ? of_values : of_gradient;
        bytes.results += k < signature->inputs ? of_gradient : of_values;
    }
    return bytes;
}

static bool needs_blank_rows(call_bytes bytes) {
    return bytes.arguments + bytes.results > MOST_FILLED_BYTES;
}

static sec_case with_rows(const sec_signature *signature, sec_case test_case, int dim, int64_t rows) {
    test_case.dim[dim] = sec_nearest_allowed_size(&signature->dim[dim], rows);
    return test_case;
}

/* Returns whether the signature and the kernel's limits allow a small case that saves enough. */
static bool make_plan(const sec_subject *subject, const sec_case *large, int dim, row_plan *plan) {
    const sec_signature *signature = &subject->signature;
    if (!could_be_independent(signature, dim)) return false;

    const int64_t rows = large->dim[dim];
    int64_t period = SHORTEST_PERIOD;
    for (int p = 0; p < SEC_COUNT(periods) && LEAST_SAVING * periods[p] <= rows; p++) {
        const sec_case small = with_rows(signature, *large, dim, periods[p]);
        if (sec_case_elements(signature, &small) <= SAMPLED_ELEMENTS) period = periods[p];
    }

    *plan = (row_plan){.dim = dim, .pattern = {.rows = rows, .period = period}};
    const int64_t filled_periods = SEC_MAX(rows / period / FILLED_FRACTION, 1);
    if (needs_blank_rows(bytes_of_call(subject, large))) {
        plan->pattern.blank_begin = filled_periods * period;
        plan->pattern.blank_end = (rows / period - filled_periods) * period;
    }

    const int64_t least_rows = plan->pattern.blank_end > plan->pattern.blank_begin ? 2 * period : period;
    plan->small = with_rows(signature, *large, dim, least_rows);
    plan->small.forces_gradcheck = false;

    const int64_t small_rows = plan->small.dim[dim];
    return small_rows >= least_rows && LEAST_SAVING * small_rows <= rows && sec_case_is_valid(signature, &plan->small);
}

/* Past the first period, the small case has zeros wherever they are allowed and needed. */
static void clear_later_rows(const sec_case_run *small, const row_plan *plan) {
    const bool has_blank_rows = plan->pattern.blank_end > plan->pattern.blank_begin;
    SEC_EACH (argument, small->arguments) {
        const sec_spec *spec = argument->spec;
        const int axis = sec_spec_axis(spec, plan->dim);
        const bool is_blank_input = has_blank_rows && spec->content == SEC_NUMBERS && sec_spec_allows(spec, 0);
        if (axis < 0 || (argument->role == SEC_IN && !is_blank_input)) continue;

        double *values = sec_array(&small->values, argument);
        for (int64_t i = 0; i < argument->count; i++)
            if (sec_operand_coordinate(argument, axis, i) >= plan->pattern.period) values[i] = 0;
    }
}

static bool is_in_row(const sec_operand *operand, int dim, int64_t row, int64_t position) {
    const int axis = sec_spec_axis(operand->spec, dim);
    return axis >= 0 && sec_operand_coordinate(operand, axis, position) == row;
}

/* Returns whether a row's results stay the same when all other rows get the values in `others`. */
static bool ignores_other_rows(sec_case_run *small, int dim, int64_t row, const sec_arrays *others) {
    sec_arrays changed = {0};
    if (sec_copy_arrays(&changed, &small->values, small->arguments, &small->pool)) return false;
    if (sec_allocate_arrays(&changed, small->results, &small->pool)) return false;

    SEC_EACH (argument, small->arguments)
        for (int64_t i = 0; i < argument->count && sec_spec_axis(argument->spec, dim) >= 0; i++)
            if (!is_in_row(argument, dim, row, i)) sec_array(&changed, argument)[i] = sec_array(others, argument)[i];
    if (sec_harness_run(&small->harness, &changed, &changed)) return false;

    SEC_EACH (result, small->results) {
        const double *before = sec_array(&small->values, result);
        const double bound = sec_variation_bound(small, result, before);
        for (int64_t i = 0; i < result->count; i++)
            if (is_in_row(result, dim, row, i) && !sec_same_value(sec_array(&changed, result)[i], before[i], bound))
                return false;
    }
    return true;
}

/* Draws the small case's arguments, and another set of them in `others`, and calls the kernel. */
static int run_small_case(sec_case_run *small, row_plan *plan, sec_arrays *others) {
    SEC_TRY(sec_allocate_arrays(others, small->arguments, &small->pool));
    plan->small.seed++;
    sec_generate_arguments(small, plan->small.values, others);
    plan->small.seed--;

    sec_generate_arguments(small, plan->small.values, &small->values);
    clear_later_rows(small, plan);
    SEC_TRY(sec_harness_open(&small->harness, small->subject, &small->subject->kernel, &plan->small, small->result));
    return sec_harness_run(&small->harness, &small->values, &small->values);
}

/* Two rows are held against changes in the others, since one may have the maximum of all. Then half of the rows come
 * twice, which shows a result that depends on a row's place or on their number. */
static bool are_rows_independent(sec_case_run *small, row_plan *plan) {
    const sec_signature *signature = &small->subject->signature;
    const int64_t probed_rows = plan->small.dim[plan->dim] + plan->pattern.period / 2 + 1;
    const sec_case probe = with_rows(signature, plan->small, plan->dim, probed_rows);
    if (!sec_case_is_valid(signature, &probe)) return false;

    sec_arrays others = {0};
    if (run_small_case(small, plan, &others)) return false;
    if (!ignores_other_rows(small, plan->dim, 0, &others) || !ignores_other_rows(small, plan->dim, 1, &others))
        return false;

    const sec_row_pattern pattern = {.rows = probe.dim[plan->dim], .period = plan->pattern.period};
    return sec_check_repeated_rows(small, plan->dim, &pattern) == 0;
}

/* The user's reference, as a kernel of its own with no backward pass. */
typedef struct {
    sec_subject subject;
    sec_case_result result;
    sec_case_run small;
    sec_arrays others;
} reference_rows;

/* A reference may treat rows otherwise from some place on, where the kernel wrongly does not. In a huge case its
 * tensors in f64 are not affordable. */
static bool does_reference_repeat(const sec_subject *subject, const sec_case *large, row_plan plan) {
    if (!sec_subject_has_user_reference(subject) || sec_case_elements(&subject->signature, large) > SEC_HUGE_CASE)
        return true;

    reference_rows *reference = calloc(1, sizeof *reference);
    if (!reference) return false;

    int status = sec_subject_of_reference(&reference->subject, subject);
    reference->subject.kernel.backward = NULL;
    if (!status) status = sec_case_run_open(&reference->small, &reference->subject, &plan.small, &reference->result);
    if (!status) status = run_small_case(&reference->small, &plan, &reference->others);
    if (!status) status = sec_check_repeated_rows(&reference->small, plan.dim, &plan.pattern);

    sec_case_run_close(&reference->small);
    free(reference);
    return status == 0;
}

static int check_by_plan(sec_case_run *small, const sec_case *large, const row_plan *plan) {
    const call_bytes bytes = bytes_of_call(small->subject, large);
    const double filled_fraction = needs_blank_rows(bytes) ? 2. / FILLED_FRACTION : 1;
    SEC_TRY(sec_check_memory_limit(bytes.results + filled_fraction * bytes.arguments));

    const int status = sec_run_checks(small);
    if (status == SEC_FOUND)
        SEC_APPEND(small->finding->what, ", already at %s=%" PRId64, small->subject->signature.dim[plan->dim].name,
                   plan->small.dim[plan->dim]);
    return status ? status : sec_check_repeated_rows(small, plan->dim, &plan->pattern);
}

int sec_check_large_case(const sec_subject *subject, const sec_case *test_case, sec_case_result *result,
                         bool *has_rows) {
    *has_rows = false;
    if (!is_worth_it(subject, test_case)) return 0;

    int status = 0;
    for (int d = 0; d < subject->signature.dims && !*has_rows; d++) {
        row_plan plan;
        if (!make_plan(subject, test_case, d, &plan)) continue;

        sec_case_run small;
        *has_rows = sec_case_run_open(&small, subject, &plan.small, result) == 0 &&
                    are_rows_independent(&small, &plan) && does_reference_repeat(subject, test_case, plan);
        if (*has_rows) status = check_by_plan(&small, test_case, &plan);
        sec_case_run_close(&small);
    }
    return status;
}
