#include "verify/checks/repeated_rows.h"

#include "core/text.h"
#include "verify/checks/mismatch.h"
#include "verify/checks/reference.h"
#include "verify/compare/magnitude.h"

#include <float.h>
#include <inttypes.h>

/* All ones is a NaN in every float type, so a stray read shows too. */
enum { CANARY = 0xff };

/* Of a large term of a sum: what may be left when all terms should cancel. */
static const double LOST_TERM_FRACTION = 0.05;

/* One operand in both calls. */
typedef struct {
    sec_row_copies copies;
    sec_call_buffer *buffer; /* of the large call */
    int64_t *origin;         /* the position in the large call of each value in `farthest` */
} repeated_operand;

typedef struct {
    sec_case_run *small;
    int dim;
    const sec_row_pattern *pattern;

    sec_case test_case;
    sec_harness harness;
    repeated_operand *operands; /* in the order of the small case's */
    sec_arrays farthest;        /* for each element of the small case, the copy that differs from it most */
    sec_pool pool;
} large_call;

static sec_operands all_operands(const sec_case_run *run) {
    return (sec_operands){.first = run->arguments.first, .end = run->results.end};
}

static repeated_operand *repeated(const large_call *call, const sec_operand *operand) {
    return &call->operands[operand - call->small->arguments.first];
}

static bool has_rows(const large_call *call, const sec_operand *operand) {
    return repeated(call, operand)->copies.axis != SEC_NO_ROW_AXIS;
}

static int open_operand(large_call *call, const sec_operand *operand) {
    const bool is_gradient = operand->role == SEC_DIN || operand->role == SEC_DOUT;
    const sec_launch *launch = &call->harness.launch;
    const int axis = sec_spec_axis(operand->spec, call->dim);

    repeated_operand *opened = repeated(call, operand);
    opened->buffer = sec_call_buffer_named(&call->harness.buffers, (sec_buffer_name){operand->tensor, is_gradient});
    opened->origin = SEC_NEW(&call->pool, int64_t, operand->count);
    opened->copies = (sec_row_copies){
        .pattern = call->pattern,
        .small = operand->shape,
        .large = (is_gradient ? launch->din : launch->in)[operand->tensor],
        .axis = axis < 0 ? SEC_NO_ROW_AXIS : axis,
    };

    opened->copies.small.data = SEC_NEW(&call->pool, char, (int64_t)sec_tensor_bytes(&operand->shape));
    if (call->pool.failed) return SEC_FAILED;
    sec_tensor_set(&opened->copies.small, sec_array(&call->small->values, operand));
    return 0;
}

/* Only a copy from the device can show what a GPU has written outside its results. */
static int open_call(large_call *call) {
    const sec_case_run *small = call->small;
    const sec_subject *subject = small->subject;
    call->test_case = *small->test_case;
    call->test_case.dim[call->dim] = call->pattern->rows;

    SEC_TRY(sec_harness_open(&call->harness, subject, &subject->kernel, &call->test_case, small->result));
    call->harness.is_filled_by_caller = true;
    call->harness.checks_writes = !sec_device_is_host(subject->device);
    sec_call_buffers_fill_canaries(&call->harness.buffers, CANARY);

    call->operands = SEC_NEW(&call->pool, repeated_operand, sec_operand_count(all_operands(small)));
    if (!call->operands) return SEC_FAILED;
    SEC_EACH (operand, all_operands(small)) SEC_TRY(open_operand(call, operand));
    return sec_copy_arrays(&call->farthest, &small->values, all_operands(small), &call->pool);
}

static void compare_copies(large_call *call, const sec_operand *operand) {
    const repeated_operand *compared = repeated(call, operand);
    sec_find_farthest_copies(&compared->copies, sec_array(&call->small->values, operand),
                             sec_array(&call->farthest, operand), compared->origin);
}

static int check_writes(large_call *call, sec_pass pass) {
    const sec_case_run *small = call->small;
    const sec_call_buffers *buffers = &call->harness.buffers;
    SEC_TRY(sec_call_buffers_find_overrun(buffers, CANARY, pass, small->finding));

    SEC_EACH (argument, small->arguments) {
        const repeated_operand *read = repeated(call, argument);
        const bool may_have_changed = sec_pass_may_write(buffers, read->buffer, SEC_FORWARD_PASS) ||
                                      sec_pass_may_write(buffers, read->buffer, pass);
        if (may_have_changed) continue;

        compare_copies(call, argument);
        const sec_mismatch changed = sec_find_mismatch(argument, &call->farthest, &small->values, 0);
        if (changed.count)
            return sec_call_buffers_report_modified(buffers, read->buffer, pass, read->origin[changed.first],
                                                    small->finding);
    }
    return 0;
}

static int run_on_all_rows(large_call *call) {
    const sec_case_run *small = call->small;
    SEC_EACH (argument, small->arguments) sec_repeat_rows(&repeated(call, argument)->copies);

    SEC_TRY(sec_harness_forward(&call->harness));
    SEC_TRY(check_writes(call, SEC_FORWARD_PASS));
    SEC_EACH (output, small->out) compare_copies(call, output);
    if (sec_operand_count(small->din) == 0) return 0;

    SEC_TRY(sec_harness_backward(&call->harness));
    SEC_TRY(check_writes(call, SEC_BACKWARD_PASS));
    SEC_EACH (din, small->din)
        if (has_rows(call, din)) compare_copies(call, din);
    return 0;
}

static bool has_shared_gradient(const large_call *call) {
    SEC_EACH (din, call->small->din)
        if (!has_rows(call, din)) return true;
    return false;
}

/* The gradient of a weight is a sum over the rows. It is that of the small case if only one copy of each row has an
 * upstream gradient. */
static int run_on_scattered_upstream(large_call *call) {
    const sec_case_run *small = call->small;
    SEC_EACH (input, small->in) sec_repeat_rows(&repeated(call, input)->copies);
    SEC_EACH (dout, small->dout) sec_scatter_rows(&repeated(call, dout)->copies);

    SEC_TRY(sec_harness_forward(&call->harness));
    SEC_TRY(sec_harness_backward(&call->harness));
    SEC_EACH (din, small->din)
        if (!has_rows(call, din)) compare_copies(call, din);
    return 0;
}

static int fill_with_cancelling_upstream(large_call *call, const sec_operand *dout) {
    const sec_row_copies *copies = &repeated(call, dout)->copies;
    secant_tensor negated = copies->small;
    negated.data = SEC_NEW(&call->pool, char, (int64_t)sec_tensor_bytes(&negated));
    double *values = SEC_NEW(&call->pool, double, dout->count);
    if (call->pool.failed) return SEC_FAILED;

    for (int64_t i = 0; i < dout->count; i++) values[i] = -sec_array(&call->small->values, dout)[i];
    sec_tensor_set(&negated, values);
    sec_cancel_rows(copies, negated.data);
    return 0;
}

/* A sum of N terms in f32 whose signs are random errs by about N roundings of one term. */
static int check_cancelled(large_call *call, const sec_operand *din) {
    const sec_case_run *small = call->small;
    double *got = SEC_NEW(&call->pool, double, din->count);
    if (!got) return SEC_FAILED;
    SEC_TRY(sec_harness_get_din(&call->harness, din->index, got));

    const double term =
        sec_largest_magnitude(sec_array(&small->values, din), din->count) / sqrt((double)call->pattern->period);
    const double bound =
        term * (LOST_TERM_FRACTION + (double)call->pattern->rows * FLT_EPSILON) + din->precision.underflow;
    for (int64_t i = 0; i < din->count; i++)
        if (!sec_agree(got[i], 0, bound))
            return sec_found_in(small->finding, din, SEC_UNKNOWN,
                                "does not cancel when the upstream gradients of its rows do");
    return 0;
}

/* Here every row has a term in the gradient of a weight, so a lost row or a narrow accumulator shows. */
static int run_on_cancelling_upstream(large_call *call) {
    const sec_case_run *small = call->small;
    SEC_EACH (input, small->in) sec_repeat_rows(&repeated(call, input)->copies);
    SEC_EACH (dout, small->dout) SEC_TRY(fill_with_cancelling_upstream(call, dout));

    SEC_TRY(sec_harness_forward(&call->harness));
    SEC_TRY(sec_harness_backward(&call->harness));
    SEC_EACH (din, small->din)
        if (!has_rows(call, din)) SEC_TRY(check_cancelled(call, din));
    return 0;
}

/* The bound on cancelling terms is not measured, so that test only calls for a check of the whole case. */
static int run_for_shared_gradients(large_call *call) {
    SEC_TRY(run_on_scattered_upstream(call));

    const int64_t elements = sec_case_elements(&call->small->subject->signature, &call->test_case);
    const bool has_pair = call->pattern->rows >= 2 * call->pattern->period;
    return has_pair && sec_can_check_whole_case(elements) ? run_on_cancelling_upstream(call) : 0;
}

/* Returns the first position in the large call at which a result is about as far off as at the worst. */
static int64_t first_gross_element(const large_call *call, const sec_operand *result) {
    const double *original = sec_array(&call->small->values, result);
    const double *farthest = sec_array(&call->farthest, result);
    const int64_t *origin = repeated(call, result)->origin;

    double worst = 0;
    for (int64_t i = 0; i < result->count; i++) worst = fmax(worst, sec_error(farthest[i], original[i]));

    int64_t first = -1;
    for (int64_t i = 0; i < result->count; i++) {
        const bool is_gross = !(sec_error(farthest[i], original[i]) < worst / 2);
        if (is_gross && (first < 0 || origin[i] < origin[first])) first = i;
    }
    return first;
}

static int report_wrong_copy(const large_call *call, const sec_operand *result) {
    const sec_case_run *small = call->small;
    const repeated_operand *wrong = repeated(call, result);
    const int64_t i = first_gross_element(call, result);
    const int64_t position = wrong->origin[i];
    const double got = sec_array(&call->farthest, result)[i];

    sec_finding *finding = small->finding;
    sec_found_in(finding, result, isnan(got) ? SEC_UNWRITTEN : SEC_TAIL,
                 "is %s, though the same rows are right at %s=%" PRId64, isnan(got) ? "not written, or NaN" : "wrong",
                 small->subject->signature.dim[call->dim].name, small->test_case->dim[call->dim]);
    sec_finding_at(finding, &wrong->copies.large, position);
    sec_finding_values(finding, got, sec_array(&small->values, result)[i], 0);

    const int64_t bytes = position * sec_dtype(result->shape.dtype)->size;
    SEC_PRINT(finding->why, "that is element %" PRId64 " and byte %" PRId64 " of the tensor", position, bytes);
    if (bytes > INT32_MAX) SEC_APPEND(finding->why, ", so look for an offset or a count of 32 bits");
    return SEC_FOUND;
}

/* A kernel may well round otherwise when it has more to do. */
static int judge_farthest_copies(large_call *call) {
    const sec_case_run *small = call->small;
    if (sec_have_same_results(small, &call->farthest, &small->values)) return 0;

    sec_finding in_small;
    const int status = sec_check_other_results(small, &call->farthest, &in_small);
    if (status != SEC_FOUND) return status;

    SEC_EACH (result, small->results)
        if (result->tensor == in_small.tensor) return report_wrong_copy(call, result);

    *small->finding = in_small;
    return SEC_FOUND;
}

int sec_check_repeated_rows(sec_case_run *small, int dim, const sec_row_pattern *pattern) {
    large_call *call = SEC_NEW(&small->pool, large_call, 1);
    if (!call) return SEC_FAILED;
    call->small = small;
    call->dim = dim;
    call->pattern = pattern;

    int status = open_call(call);
    if (!status) status = run_on_all_rows(call);
    if (!status && has_shared_gradient(call)) status = run_for_shared_gradients(call);
    sec_harness_close(&call->harness);

    if (!status) status = judge_farthest_copies(call);
    sec_pool_free(&call->pool);
    return status;
}
