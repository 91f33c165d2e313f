#include "verify/gradient/function.h"

#include "verify/checks/rounding_scale.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

static void fill(double *values, int64_t count, double value) {
    for (int64_t i = 0; i < count; i++) values[i] = value;
}

static bool is_coarser_than(sec_operands operands, secant_dtype dtype) {
    SEC_EACH (operand, operands)
        if (operand->precision.eps > sec_storage_precision(dtype).eps) return true;
    return false;
}

bool sec_wants_slopes_from_reference(const sec_case_run *run) {
    if (!sec_subject_has_user_reference(run->subject)) return false;

    const secant_dtype wide_enough = sec_subject_has_all_inputs(run->subject) ? SECANT_F64 : SECANT_F32;
    return is_coarser_than(run->din, wide_enough) || is_coarser_than(run->dout, wide_enough);
}

/* Returns the precision with which the forward pass that gives the slopes holds a tensor. */
static sec_precision forward_precision(const sec_function *function, const sec_operand *operand) {
    return function->uses_reference ? sec_storage_precision(SECANT_F64) : operand->precision;
}

/* A moved input may leave the function's domain, as when a matrix stops being definite. A kernel may decline that or
 * report a failure, and neither is a finding. Returns the status to pass on, and puts the earlier finding back. */
static int forgive_refusal(const sec_function *function, int status, const sec_finding *earlier) {
    if (status == SEC_FAILED) return status;
    *function->run->finding = *earlier;
    return 0;
}

static int run_forward(sec_function *function, double *y) {
    const sec_finding earlier = *function->run->finding;
    const int status = sec_harness_forward(function->forward);
    if (status) {
        fill(y, function->y.count, NAN);
        return forgive_refusal(function, status, &earlier);
    }

    for (int r = 0; r < function->y.ranges; r++)
        sec_harness_get_out(function->forward, sec_function_dout(function, r)->index, &y[function->y.range[r].first]);
    return 0;
}

static int lay_out_outputs(sec_function *function) {
    sec_outputs *y = &function->y;
    y->ranges = sec_operand_count(function->run->dout);
    y->range = SEC_NEW(&function->pool, sec_output_range, y->ranges);
    if (!y->range) return SEC_FAILED;

    for (int r = 0; r < y->ranges; r++) {
        const sec_operand *dout = sec_function_dout(function, r);
        y->range[r] = (sec_output_range){
            .first = y->count, .end = y->count + dout->count, .precision = forward_precision(function, dout)};
        y->count += dout->count;
    }
    return 0;
}

static int allocate(sec_function *function) {
    SEC_EACH (din, function->run->din) function->largest_count = SEC_MAX(function->largest_count, din->count);

    sec_pool *pool = &function->pool;
    function->y.values = SEC_NEW(pool, double, function->y.count);
    function->typical_output = SEC_NEW(pool, double, function->y.count);
    function->scaled_upstream = SEC_NEW(pool, double, function->y.count);
    function->moved_x = SEC_NEW(pool, double, function->largest_count);
    if (pool->failed) return SEC_FAILED;
    return sec_stencil_open(&function->stencil, &function->y, pool);
}

static int measure_rounding_scale(sec_function *function) {
    double *scale = SEC_NEW(&function->pool, double, function->y.count);
    if (!scale) return SEC_FAILED;
    function->rounding_scale = scale;

    sec_arrays scales = {0};
    for (int r = 0; r < function->y.ranges; r++)
        scales.out[sec_function_dout(function, r)->index] = &scale[function->y.range[r].first];
    SEC_TRY(sec_measure_rounding_scales(function->run, function->forward, &scales));
    if (function->largest_input <= SEC_SATURATING_INPUT) return 0;

    /* Among large inputs an element may be saturated at every point that was tried, so it takes its tensor's scale. */
    for (int r = 0; r < function->y.ranges; r++) {
        const sec_output_range *range = &function->y.range[r];
        const double typical = sec_typical_magnitude(&scale[range->first], range->end - range->first);
        for (int64_t j = range->first; j < range->end; j++) scale[j] = fmax(scale[j], typical);
    }
    return 0;
}

int sec_function_open(sec_function *function, sec_case_run *run, bool uses_reference) {
    const sec_subject *subject = run->subject;
    *function = (sec_function){
        .run = run,
        .has_user_inputs = sec_subject_has_all_inputs(subject),
        .largest_input = sec_largest_rounding_scale(run),
        .uses_reference = uses_reference,
        .forward = &run->harness,
    };

    if (function->uses_reference) {
        function->forward = &function->reference;
        SEC_TRY(sec_harness_open(function->forward, subject, &subject->user_reference, run->test_case, run->result));
        sec_harness_set_inputs(function->forward, &run->values);
    }
    sec_harness_set_inputs(&run->harness, &run->values);

    SEC_TRY(lay_out_outputs(function));
    SEC_TRY(allocate(function));
    SEC_TRY(run_forward(function, function->y.values));

    for (int r = 0; r < function->y.ranges; r++) {
        const int64_t first = function->y.range[r].first;
        const int64_t count = function->y.range[r].end - first;
        fill(&function->typical_output[first], count, sec_typical_magnitude(&function->y.values[first], count));
    }
    return function->y.count > 0 ? measure_rounding_scale(function) : 0;
}

void sec_function_close(sec_function *function) {
    sec_harness_close(&function->reference);
    sec_pool_free(&function->pool);
}

static double largest_other_input(const sec_case_run *run, const sec_operand *din) {
    double largest = 0;
    SEC_EACH (input, run->in) {
        if (input->index == din->index || !sec_spec_is_real(input->spec)) continue;
        largest = fmax(largest, sec_largest_magnitude(sec_array(&run->values, input), input->count));
    }
    return largest;
}

void sec_function_choose_input(sec_function *function, const sec_operand *din) {
    sec_case_run *run = function->run;
    if (function->din) {
        sec_harness_set_in(&run->harness, function->din->index, function->x);
        if (function->uses_reference) sec_harness_set_in(function->forward, function->din->index, function->x);
    }

    function->din = din;
    function->count = din->count;
    function->x = run->values.in[din->index];
    function->case_gradient = run->values.din[din->index];
    function->x_precision = forward_precision(function, din);
    function->may_lose_gradient = false;
    function->largest_other_input = largest_other_input(run, din);
}

double sec_function_eps(const sec_function *function) {
    double eps = function->x_precision.eps;
    for (int r = 0; r < function->y.ranges; r++) eps = fmax(eps, function->y.range[r].precision.eps);
    return eps;
}

double sec_function_kernel_eps(const sec_function *function) {
    double eps = function->din->precision.eps;
    SEC_EACH (dout, function->run->dout) eps = fmax(eps, dout->precision.eps);
    return eps;
}

int sec_function_evaluate(sec_function *function, const double *direction, double multiple, double *y) {
    for (int64_t i = 0; i < function->count; i++) function->moved_x[i] = function->x[i] + multiple * direction[i];

    sec_harness_set_in(function->forward, function->din->index, function->moved_x);
    return run_forward(function, y);
}

typedef struct {
    sec_function *function;
    const double *direction;
} line_through_x;

static int evaluate_on_line(void *context, double multiple, double *y) {
    const line_through_x *line = context;
    return sec_function_evaluate(line->function, line->direction, multiple, y);
}

int sec_function_slopes(sec_function *function, const double *direction, const sec_stencil_options *options,
                        const sec_slopes *slopes) {
    line_through_x through_x = {.function = function, .direction = direction};
    const sec_line line = {.evaluate = evaluate_on_line, .context = &through_x};
    return sec_stencil_apply(&function->stencil, &line, options, slopes);
}

static int run_backward(sec_function *function, const double *point, const double *upstream, double *gradient) {
    sec_harness *harness = &function->run->harness;
    for (int r = 0; r < function->y.ranges; r++)
        sec_harness_set_dout(harness, sec_function_dout(function, r)->index, &upstream[function->y.range[r].first]);
    sec_harness_set_in(harness, function->din->index, point);

    SEC_TRY(sec_harness_forward(harness));
    SEC_TRY(sec_harness_backward(harness));
    return sec_harness_get_din(harness, function->din->index, gradient);
}

int sec_function_backward(sec_function *function, const double *upstream, double *gradient) {
    return run_backward(function, function->x, upstream, gradient);
}

int sec_function_backward_near(sec_function *function, const double *point, const double *upstream, double gain,
                               double *gradient) {
    for (int64_t j = 0; j < function->y.count; j++) function->scaled_upstream[j] = gain * upstream[j];

    const sec_finding earlier = *function->run->finding;
    const int status = run_backward(function, point, function->scaled_upstream, gradient);
    if (status) {
        fill(gradient, function->count, NAN);
        return forgive_refusal(function, status, &earlier);
    }

    for (int64_t i = 0; i < function->count; i++) gradient[i] /= gain;
    return 0;
}
