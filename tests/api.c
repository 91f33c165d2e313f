/* The library's interface, through the shared library. */
#include <math.h>
#include <secant/secant.h>

static secant_result result;
#define TAP_MESSAGE result.message
#include "tests/tap.h"

/* y = x^2 */
static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const double *x = call->in[0].data;
    double *y = call->out[0].data;

    for (int64_t i = 0; i < count; i++) y[i] = x[i] * x[i];
    return 0;
}

/* dx = 2 x dy, but with the wrong sign just above 1200, where no sweep goes. */
static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const double *x = call->in[0].data;
    const double *dy = call->dout[0].data;
    double *dx = call->din[0].data;

    for (int64_t i = 0; i < count; i++) {
        const bool is_faulty = x[i] > 1200 && x[i] < 1201;
        dx[i] = (is_faulty ? -2 : 2) * x[i] * dy[i];
    }
    return 0;
}

static const secant_kernel square = {
    .signature = "x[n,d] -> y[n,d]",
    .dtype = SECANT_F64,
    .forward = forward,
    .backward = backward,
};

static void test_scan(void) {
    float x[2][3] = {{0, -INFINITY, 5}, {-2, 1, 3}};
    const secant_tensor transposed = {.data = x, .dtype = SECANT_F32, .rank = 2, .shape = {3, 2}, .stride = {1, 3}};
    secant_scan_result found;

    int verdict = secant_scan(&transposed, 0, &found);
    OK(verdict == SECANT_FAIL && found.neginf == 1 && found.index[0] == 1 && found.min == -2,
       "a scan finds -Inf in a strided tensor");
    OK(secant_scan(&transposed, SECANT_ALLOW_NEGINF, NULL) == SECANT_PASS, "unless that is allowed");

    x[1][2] = NAN;
    verdict = secant_scan(&transposed, SECANT_ALLOW_NEGINF, &found);
    OK(verdict == SECANT_FAIL && found.nan == 1 && found.index[0] == 2 && found.index[1] == 1, "a NaN never is");
}

static void test_generated_inputs(void) {
    const secant_options options = {.shape = "n=2"};
    const int verdict = secant_check(&square, &options, &result);
    OK(verdict == SECANT_PASS && result.resolution < 1e-8 && result.cases > 20,
       "a right kernel passes, with its resolution");
}

static void test_the_callers_inputs(void) {
    float x[3][2] = {{1, 2}, {3, 4}, {1200.5F, 6}};
    const secant_tensor transposed = {.data = x, .dtype = SECANT_F32, .rank = 2, .shape = {2, 3}, .stride = {1, 2}};
    secant_options options = {.inputs = &transposed, .input_count = 1};

    int verdict = secant_check(&square, &options, &result);
    const bool is_located = result.rank == 2 && result.index[0] == 0 && result.index[1] == 2;
    OK(verdict == SECANT_FAIL && strcmp(result.tensor, "x") == 0 && is_located,
       "the caller's own strided inputs show a fault, at its element");

    options.shape = "n=3";
    verdict = secant_check(&square, &options, &result);
    OK(verdict == SECANT_ERROR && strstr(result.message, "n is 2"), "a shape that contradicts them is an error");
}

static void test_a_kernel_with_only_a_forward_pass(void) {
    secant_kernel kernel = square;
    kernel.backward = NULL;
    OK(secant_check(&kernel, NULL, NULL) == SECANT_INCONCLUSIVE, "nothing to judge by is not a pass");

    /* As if the caller had been compiled against a result that ends before `cases`. */
    memset(&result, 'x', sizeof result);
    secant_check_sized(&kernel, sizeof kernel, NULL, 0, &result, offsetof(secant_result, cases));
    OK(result.verdict == SECANT_INCONCLUSIVE && result.tensor[0] == 'x', "a caller's smaller struct is not overrun");
}

/* Returns options that have `square` checked at 1200.5, where its gradient is wrong. */
static secant_options at_the_fault(const char *const *names) {
    static double x[] = {1, 2, 1200.5, 4};
    static const secant_tensor input = {.data = x, .dtype = SECANT_F64, .rank = 2, .shape = {1, 4}};
    return (secant_options){.inputs = &input, .input_count = 1, .names = names};
}

/* y = x^3, which `square` does not compute. */
static int cube(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const double *x = call->in[0].data;
    double *y = call->out[0].data;

    for (int64_t i = 0; i < count; i++) y[i] = x[i] * x[i] * x[i];
    return 0;
}

static int decline(const secant_call *call) {
    (void)call;
    return SECANT_UNSUPPORTED;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static void test_the_parts_of_a_failure(void) {
    const secant_options options = at_the_fault(NULL);
    secant_check(&square, &options, &result);
    OK(result.position == 0 && result.is_gradient && result.reason == SECANT_REASON_NONE,
       "a wrong gradient has its input's position");
    OK(starts_with(result.summary, "the gradient of x is wrong") && !strchr(result.summary, '\n'),
       "its summary is one line that says what is wrong");
    OK(starts_with(result.details, "worst at [0, 2]") && strstr(result.details, "\nlooks like: ") &&
           !strstr(result.details, "replay"),
       "its details say where and why, and no more");
    OK(strstr(result.message, result.summary) && strstr(result.message, result.details), "the message holds both");

    secant_kernel kernel = square;
    kernel.reference = cube;
    secant_check(&kernel, &options, &result);
    OK(result.verdict == SECANT_FAIL && result.position == 1 && !result.is_gradient,
       "a wrong output has a position after the inputs'");
}

static void test_the_parts_of_other_verdicts(void) {
    const secant_options options = {.shape = "n=2,d=3"};
    secant_check(&square, &options, &result);
    OK(result.reason == SECANT_REASON_NONE && result.position == -1 && starts_with(result.summary, "resolution") &&
           result.details[0] == '\0',
       "a pass has a summary, and no reason, position or details");

    secant_check(NULL, NULL, &result);
    OK(result.verdict == SECANT_ERROR && result.reason == SECANT_REASON_NONE && result.position == -1 &&
           strcmp(result.summary, "there is no kernel") == 0,
       "so has an error");
}

static void test_reasons(void) {
    secant_kernel kernel = square;
    kernel.backward = NULL;
    secant_check(&kernel, &(secant_options){.shape = "n=2,d=3"}, &result);
    OK(result.reason == SECANT_REASON_NEEDS_REFERENCE && result.position == -1,
       "a forward pass alone needs a reference");
    OK(strstr(result.message, ".reference") && !strstr(result.summary, ".reference"),
       "the advice is in the message, and not in the summary");

    kernel = square;
    kernel.forward = decline;
    int verdict = secant_check(&kernel, NULL, &result);
    OK(verdict == SECANT_INCONCLUSIVE && result.reason == SECANT_REASON_UNSUPPORTED,
       "a kernel that declines every case is unsupported");

    kernel = square;
    kernel.limits = "d%8";
    verdict = secant_check(&kernel, &(secant_options){.shape = "d=3"}, &result);
    OK(verdict == SECANT_INCONCLUSIVE && result.reason == SECANT_REASON_UNSUPPORTED, "so is a shape beyond its limits");

    double x[] = {NAN, NAN, NAN};
    const secant_tensor input = {.data = x, .dtype = SECANT_F64, .rank = 2, .shape = {1, 3}};
    verdict = secant_check(&square, &(secant_options){.inputs = &input, .input_count = 1}, &result);
    OK(verdict == SECANT_INCONCLUSIVE && result.reason == SECANT_REASON_UNRESOLVED,
       "inputs of NaN leave the gradient unresolved");
}

static void test_names(void) {
    const char *long_name =
        "a name that no signature could hold, with spaces, and longer than the 63 bytes of `tensor`";
    secant_options options = at_the_fault((const char *const[]){long_name, NULL});
    secant_check(&square, &options, &result);
    OK(strstr(result.summary, long_name) && strstr(result.message, long_name), "reports use the caller's names");
    OK(strlen(result.tensor) == sizeof result.tensor - 1 && starts_with(long_name, result.tensor) &&
           result.position == 0,
       "`tensor` may cut one short, and `position` still tells which it is");

    secant_kernel kernel = square;
    kernel.reference = cube;
    secant_check(&kernel, &options, &result);
    OK(strcmp(result.tensor, "y") == 0, "a name of NULL leaves that of the signature");

    options.names = (const char *const[]){NULL, "squares"};
    secant_check(&kernel, &options, &result);
    OK(strcmp(result.tensor, "squares") == 0, "outputs are named after the inputs");
}

/* What `watchful_forward` is to do, and what it saw. */
typedef struct {
    bool writes_when_checked;
    int checked_calls;
    int unchecked_calls;
    bool lacks_the_field;
} watch;

/* Runs `forward`, counts the call by its checks_writes, and may then write to the input. */
static int watchful_forward(const secant_call *call) {
    watch *state = call->user;
    if (call->size < offsetof(secant_call, checks_writes) + sizeof call->checks_writes) state->lacks_the_field = true;
    if (call->checks_writes)
        state->checked_calls++;
    else
        state->unchecked_calls++;

    const int status = forward(call);
    double *x = call->in[0].data;
    if (call->checks_writes && state->writes_when_checked) x[0] += 1;
    return status;
}

static void test_checks_writes(void) {
    watch state = {0};
    secant_kernel kernel = square;
    kernel.forward = watchful_forward;
    kernel.user = &state;
    const secant_options options = {.shape = "n=2,d=3"};

    int verdict = secant_check(&kernel, &options, &result);
    OK(verdict == SECANT_PASS && !state.lacks_the_field, "a call's size includes checks_writes");
    OK(state.checked_calls > 0 && state.unchecked_calls > state.checked_calls,
       "it is set in some calls, and not in most");

    state.writes_when_checked = true;
    verdict = secant_check(&kernel, &options, &result);
    OK(verdict == SECANT_FAIL && strcmp(result.diagnosis, "input-modified") == 0,
       "a write to an input in just those calls is found");
}

/* The first release had no `names` in its options, and its result ended with `message`. */
static void test_a_caller_of_the_first_release(void) {
    const secant_options options = at_the_fault((const char *const[]){"past the end", NULL});
    const size_t options_size = offsetof(secant_options, names);
    const size_t result_size = offsetof(secant_result, reason);

    memset(&result, 'x', sizeof result);
    const int verdict = secant_check_sized(&square, sizeof square, &options, options_size, &result, result_size);
    OK(verdict == SECANT_FAIL && strcmp(result.tensor, "x") == 0, "nothing past an older caller's options is read");

    size_t written = 0;
    for (size_t byte = result_size; byte < sizeof result; byte++)
        if (((const char *)&result)[byte] != 'x') written++;
    OK(written == 0 && strstr(result.message, "the gradient of x is wrong"),
       "it gets the whole message, and nothing past its result is written");
}

static void test_a_caller_of_a_later_release(void) {
    struct {
        secant_options known;
        uint64_t later;
    } options = {.known.shape = "n=2,d=3"};

    int verdict = secant_check_sized(&square, sizeof square, &options.known, sizeof options, &result, sizeof result);
    OK(verdict == SECANT_PASS, "a newer caller's option is accepted while it is zero");

    options.later = 1;
    verdict = secant_check_sized(&square, sizeof square, &options.known, sizeof options, &result, sizeof result);
    OK(verdict == SECANT_ERROR && strstr(result.message, "newer"), "and is an error once it is set");
}

static int forward_for_multiples_of_8(const secant_call *call) {
    if (call->in[0].shape[1] % 8 == 0) return forward(call);

    snprintf(call->note->text, sizeof call->note->text, "needs whole vectors");
    return SECANT_UNSUPPORTED;
}

static int forward_that_reports_an_overrun(const secant_call *call) {
    snprintf(call->note->text, sizeof call->note->text, "trampled on a canary");
    snprintf(call->note->diagnosis, sizeof call->note->diagnosis, "overrun");
    return 1;
}

static void count_case(void *user, const secant_case *next) {
    int *count = user;
    *count += strstr(next->shape, "d=") != NULL;
}

static void test_what_an_adapter_needs(void) {
    int announced = 0;
    const secant_options options = {.quick = 1, .on_case = count_case, .user = &announced};
    secant_kernel kernel = square;
    kernel.flags = SECANT_DECLINES;
    kernel.forward = forward_for_multiples_of_8;

    int verdict = secant_check(&kernel, &options, &result);
    OK(verdict == SECANT_PASS && result.unsupported > 0 && strstr(result.declined, "needs whole vectors"),
       "the sweep finds the sizes that a kernel serves, and quotes why it declined others");
    OK(announced >= result.cases, "every case is announced");

    kernel.forward = forward_that_reports_an_overrun;
    verdict = secant_check(&kernel, &options, &result);
    OK(verdict == SECANT_FAIL && strcmp(result.diagnosis, "overrun") == 0 && strstr(result.message, "trampled"),
       "a kernel's note gives its failure a text and a diagnosis");

    OK(strstr(secant_op_signature("softmax"), "->") && !secant_op_signature("no such op"), "an op has its signature");
}

int main(void) {
    test_scan();
    test_generated_inputs();
    test_the_callers_inputs();
    test_a_kernel_with_only_a_forward_pass();
    test_the_parts_of_a_failure();
    test_the_parts_of_other_verdicts();
    test_reasons();
    test_names();
    test_checks_writes();
    test_what_an_adapter_needs();
    test_a_caller_of_the_first_release();
    test_a_caller_of_a_later_release();
    return tap_done();
}
