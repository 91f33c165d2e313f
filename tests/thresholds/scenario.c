#include "tests/thresholds/scenario.h"

#include "tests/thresholds/functions.h"
#include "verify/case/sweep.h"
#include "verify/exec/generate.h"
#include "verify/run_case.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_CASES = 16 };

/* The `user` of a scenario's kernel. */
typedef struct {
    const test_function *function;
    const test_function *reference;
    planted_fault fault;
    uint64_t calls;

    /* The tensors of a call, as doubles. */
    double *x;
    double *y;
    double *dy;
    double *dx;
    double *old_dx;
} kernel_state;

static vector_call start_call(const secant_call *call) {
    kernel_state *state = call->user;
    state->calls++;
    sec_tensor_get(&call->in[0], state->x);

    return (vector_call){
        .arithmetic = sec_compute_dtype(call->in[0].dtype),
        .storage = call->in[0].dtype,
        .n = secant_count(&call->in[0]),
        .x = state->x,
        .y = state->y,
        .dy = state->dy,
        .dx = state->dx,
        .call = state->calls,
    };
}

static void compute_outputs(const test_function *function, const vector_call *vectors) {
    if (function->forward) {
        function->forward(vectors);
        return;
    }
    for (int64_t i = 0; i < vectors->n; i++) vectors->y[i] = function->value(vectors, vectors->x[i]);
}

static void compute_gradient(const test_function *function, const vector_call *vectors) {
    if (function->backward) {
        function->backward(vectors);
        return;
    }
    for (int64_t i = 0; i < vectors->n; i++)
        vectors->dx[i] = vectors->dy[i] * function->slope(vectors, vectors->x[i], vectors->y[i]);
}

static void scale(double *values, int64_t count, double factor) {
    for (int64_t i = 0; i < count; i++) values[i] *= factor;
}

static void plant_output_fault(const kernel_state *state, const secant_tensor *output) {
    const int64_t count = secant_count(output);
    const double eps = sec_dtype(output->dtype)->eps;
    const uint64_t third_forward = 5; /* each forward pass is followed by a backward pass */

    if (state->fault == OUTPUT_20_ROUNDINGS) scale(state->y, count, 1 + 20 * eps);
    if (state->fault == OUTPUT_1_PERCENT) scale(state->y, count, 1.01);
    if (state->fault == LAST_OUTPUT_100_ROUNDINGS) state->y[count - 1] *= 1 + 100 * eps;
    if (state->fault == LAST_OUTPUT_PLUS_ONE) state->y[count - 1] += 1;
    if (state->fault == THIRD_CALL_DIFFERS && state->calls == third_forward) state->y[0] += 1;
}

static void plant_gradient_fault(const kernel_state *state, int64_t n) {
    if (state->fault == GRADIENT_ZERO) scale(state->dx, n, 0);
    if (state->fault == SHARED_GRADIENT_ERROR) scale(state->dx, n, 1.001);
    if (state->fault == GRADIENT_1_PERCENT) scale(state->dx, n, 1.01);
    if (state->fault == GRADIENT_30_PERCENT) scale(state->dx, n, 1.3);
    if (state->fault == LAST_GRADIENT_30_PERCENT) state->dx[n - 1] *= 1.3;
    if (state->fault == MIDDLE_GRADIENT_LEAK) state->dx[n / 2] += 1e-3 * state->dy[0];
}

static int forward(const secant_call *call) {
    const kernel_state *state = call->user;
    const vector_call vectors = start_call(call);

    compute_outputs(state->function, &vectors);
    plant_output_fault(state, &call->out[0]);
    sec_tensor_set(&call->out[0], state->y);
    return 0;
}

static int reference(const secant_call *call) {
    const kernel_state *state = call->user;
    const vector_call vectors = start_call(call);

    compute_outputs(state->reference, &vectors);
    sec_tensor_set(&call->out[0], state->y);
    return 0;
}

static int backward(const secant_call *call) {
    const kernel_state *state = call->user;
    const vector_call vectors = start_call(call);
    sec_tensor_get(&call->out[0], state->y);
    sec_tensor_get(&call->dout[0], state->dy);

    compute_gradient(state->function, &vectors);
    plant_gradient_fault(state, vectors.n);

    if ((state->function->flags & SECANT_ACCUMULATES) && state->fault != OVERWRITES_ACCUMULATOR) {
        sec_tensor_get(&call->din[0], state->old_dx);
        for (int64_t i = 0; i < vectors.n; i++) state->dx[i] += state->old_dx[i];
    }
    sec_tensor_set(&call->din[0], state->dx);
    return 0;
}

static int reference_backward(const secant_call *call) {
    const kernel_state *state = call->user;
    const vector_call vectors = start_call(call);
    sec_tensor_get(&call->out[0], state->y);
    sec_tensor_get(&call->dout[0], state->dy);

    compute_gradient(state->reference, &vectors);
    if (state->fault == SHARED_GRADIENT_ERROR) scale(state->dx, vectors.n, 1.001);
    sec_tensor_set(&call->din[0], state->dx);
    return 0;
}

static secant_kernel kernel_of(const scenario *chosen, kernel_state *state) {
    const test_function *function = state->function;
    secant_kernel kernel = {.dtype = chosen->dtype, .forward = forward, .flags = function->flags, .user = state};
    if (!function->is_forward_only) kernel.backward = backward;
    if (chosen->method >= USER_REFERENCE && chosen->method < BUILT_IN_REFERENCE) kernel.reference = reference;
    if (chosen->method == USER_AUTOGRAD && kernel.backward) kernel.reference_backward = reference_backward;

    if (chosen->method == BUILT_IN_REFERENCE)
        kernel.op = function->op;
    else
        kernel.signature = function->signature ? function->signature : "x[n] -> y[n]";
    return kernel;
}

/* The last dimension is the vector's length, and an op that takes rows gets one. */
static sec_constraints constraints_of(const scenario *chosen, const sec_signature *signature) {
    sec_constraints constraints = {
        .seed = chosen->seed, .thorough = chosen->method == THOROUGH, .has_values = true, .values = chosen->values};
    for (int d = 0; d < signature->dims; d++) constraints.dim[d] = 1;
    constraints.dim[signature->dims - 1] = chosen->n;
    return constraints;
}

/* Generates the input, and gives it to the subject as if it were the user's. */
static int give_input(sec_subject *subject, sec_constraints *constraints, double *input) {
    sec_case test_case = sec_case_default(&subject->signature, constraints->seed);
    memcpy(test_case.dim, constraints->dim, sizeof test_case.dim);

    sec_case_result unused;
    sec_case_run run;
    const int status = sec_case_run_open(&run, subject, &test_case, &unused);
    if (!status) {
        sec_generate_arguments(&run, constraints->values, &run.values);
        memcpy(input, run.values.in[0], (size_t)run.in.first->count * sizeof *input);
        subject->given.in[0] = input;
        constraints->values = SEC_ORDINARY;
    }

    sec_case_run_close(&run);
    return status;
}

static void run_cases(const sec_subject *subject, const sec_constraints *constraints, sec_kernel_result *result) {
    static sec_case_result results[MOST_CASES];
    sec_case *cases;
    int64_t count;
    if (sec_sweep(subject, constraints, &cases, &count)) return;

    int64_t done = 0;
    do {
        sec_run_case(subject, &cases[done], &results[done]);
        done++;
    } while (done < SEC_MIN(count, MOST_CASES) && results[done - 1].verdict < SEC_FINDING);

    sec_reach_verdict(subject, cases, results, done, result);
    free(cases);
}

sec_kernel_result run_scenario(const scenario *chosen) {
    static sec_subject subject;
    const test_function *function = test_function_named(chosen->function);
    const int64_t room = function->takes_matrix ? chosen->n * chosen->n : chosen->n + 1;
    sec_pool pool = {0};
    kernel_state state = {
        .function = function,
        .reference = function->exact ? test_function_named(function->exact) : function,
        .fault = chosen->fault,
        .x = SEC_NEW(&pool, double, room),
        .y = SEC_NEW(&pool, double, room),
        .dy = SEC_NEW(&pool, double, room),
        .dx = SEC_NEW(&pool, double, room),
        .old_dx = SEC_NEW(&pool, double, room),
    };
    double *given_input = SEC_NEW(&pool, double, room);

    const secant_kernel kernel = kernel_of(chosen, &state);
    sec_kernel_result result = {.verdict = SEC_ERROR};
    if (!pool.failed && sec_subject_open(&subject, &kernel, NULL) == 0) {
        sec_constraints constraints = constraints_of(chosen, &subject.signature);
        const bool takes_input = chosen->method == ON_USER_INPUTS || chosen->method == REFERENCE_ON_USER_INPUTS;
        const bool is_ready = !takes_input || give_input(&subject, &constraints, given_input) == 0;
        if (is_ready) run_cases(&subject, &constraints, &result);
    }

    sec_subject_close(&subject);
    sec_pool_free(&pool);
    return result;
}
