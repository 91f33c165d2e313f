/* Kernels for tests/diagnoses.t, each with one fault whose diagnosis is known, or with none. */
#include <math.h>
#include <secant/half.h>
#include <secant/kernel.h>
#include <stdbool.h>

typedef enum {
    NO_FAULT,
    SMALLER_EPS,
    WRONG_CONSTANT,
    POLYNOMIAL,
    TABLE,
    HALF_INPUT,
    HALF_RESULT,
    LATER_ROWS,
    SIGN_LOST,
    LAST_ROW_LOST,
    SELDOM_RIGHT,
    WRONG_IN_SPELLS,
    NAN_IN_SPELLS
} fault;

static bool has(const secant_call *call, fault kind) {
    return *(const fault *)call->user == kind;
}

static float to_half(float x) {
    return secant_from_f16(secant_to_f16(x));
}

/* y = weight x / sqrt(mean(x^2) + eps) */
static int rms_norm(const secant_call *call) {
    const int64_t D = call->in[0].shape[1];
    const float *weight = call->in[1].data;
    const float eps = has(call, SMALLER_EPS) ? 1e-6F : 1e-5F;

    for (int64_t n = 0; n < call->in[0].shape[0]; n++) {
        const float *x = (const float *)call->in[0].data + n * D;
        float *y = (float *)call->out[0].data + n * D;
        float squares = 0;
        for (int64_t d = 0; d < D; d++) squares += x[d] * x[d];
        for (int64_t d = 0; d < D; d++) y[d] = weight[d] * x[d] / sqrtf(squares / (float)D + eps);
    }
    return 0;
}

/* The same with an eps of 1e-3. */
static int rms_norm_reference(const secant_call *call) {
    const int64_t D = call->in[0].shape[1];
    const double *weight = call->in[1].data;

    for (int64_t n = 0; n < call->in[0].shape[0]; n++) {
        const double *x = (const double *)call->in[0].data + n * D;
        double *y = (double *)call->out[0].data + n * D;
        double squares = 0;
        for (int64_t d = 0; d < D; d++) squares += x[d] * x[d];
        for (int64_t d = 0; d < D; d++) y[d] = weight[d] * x[d] / sqrt(squares / (double)D + 1e-3);
    }
    return 0;
}

static float sine_of(const secant_call *call, float x) {
    if (has(call, WRONG_CONSTANT)) return sinf(x * 3.14F / 3.14159265F);
    if (has(call, POLYNOMIAL)) return x * (0.9996949F + x * x * (-0.1656700F + x * x * 0.0075134F));
    if (has(call, HALF_INPUT)) return sinf(to_half(x));
    if (has(call, HALF_RESULT)) return to_half(sinf(x));

    const float left = floorf(8 * x) / 8;
    return sinf(left) + 8 * (x - left) * (sinf(left + 0.125F) - sinf(left));
}

static int sine(const secant_call *call) {
    const float *x = call->in[0].data;
    float *y = call->out[0].data;
    for (int64_t i = 0; i < secant_count(&call->in[0]); i++) y[i] = sine_of(call, x[i]);
    return 0;
}

static int sine_reference(const secant_call *call) {
    const double *x = call->in[0].data;
    double *y = call->out[0].data;
    for (int64_t i = 0; i < secant_count(&call->in[0]); i++) y[i] = sin(x[i]);
    return 0;
}

/* y[t] = x[t] + carry y[t-1]. With a carry of 0 the rows are independent. */
static int running_sum(const secant_call *call) {
    const int64_t D = call->in[0].shape[1];
    const float carry = (float)secant_attr(call, "carry");
    const float *x = call->in[0].data;
    float *y = call->out[0].data;

    for (int64_t i = 0; i < secant_count(&call->in[0]); i++) {
        y[i] = i < D ? x[i] : x[i] + carry * y[i - D];
        if (has(call, LATER_ROWS) && i >= D) y[i] += x[i] * x[i];
    }
    return 0;
}

static int running_sum_reference(const secant_call *call) {
    const int64_t D = call->in[0].shape[1];
    const double *x = call->in[0].data;
    double *y = call->out[0].data;

    for (int64_t i = 0; i < secant_count(&call->in[0]); i++)
        y[i] = i < D ? x[i] : x[i] + secant_attr(call, "carry") * y[i - D];
    return 0;
}

/* y[n,d] = x[n,d] weight[d], except that the last row is zero if the attribute `masks` is set. */
static int64_t unmasked_count(const secant_call *call) {
    return secant_count(&call->in[0]) - (secant_attr(call, "masks") != 0 ? call->in[0].shape[1] : 0);
}

static int scale_rows(const secant_call *call) {
    const float *x = call->in[0].data;
    const float *weight = call->in[1].data;
    float *y = call->out[0].data;

    for (int64_t i = 0; i < secant_count(&call->in[0]); i++)
        y[i] = i < unmasked_count(call) ? x[i] * weight[i % call->in[0].shape[1]] : 0;
    return 0;
}

static int scale_rows_backward(const secant_call *call) {
    const int64_t D = call->in[0].shape[1];
    const int64_t count = unmasked_count(call) - (has(call, LAST_ROW_LOST) ? D : 0);
    const float *x = call->in[0].data;
    const float *dy = call->dout[0].data;
    float *dweight = call->din[1].data;

    for (int64_t d = 0; d < D; d++) dweight[d] = 0;
    for (int64_t i = 0; i < count; i++) dweight[i % D] += dy[i] * (has(call, SIGN_LOST) ? fabsf(x[i]) : x[i]);
    return 0;
}

/* The op add_rows, with z declared constant too. */
static int add_rows(const secant_call *call) {
    const float *x = call->in[0].data;
    const float *z = call->in[1].data;
    const float *gain = call->in[2].data;
    float *y = call->out[0].data;

    for (int64_t i = 0; i < secant_count(&call->in[0]); i++) y[i] = x[i] + gain[i / call->in[0].shape[1]] * z[i];
    return 0;
}

static int add_rows_backward(const secant_call *call) {
    memcpy(call->din[0].data, call->dout[0].data, (size_t)secant_count(&call->in[0]) * sizeof(float));
    return 0;
}

/* Copies x, and spoils the call's own description of it, which belongs to the checker. */
static int damage_checker(const secant_call *call) {
    memcpy(call->out[0].data, call->in[0].data, (size_t)secant_count(&call->in[0]) * sizeof(float));
    ((secant_tensor *)call->in)->data = NULL;
    return 0;
}

/* In which calls a race strikes, over and over. The checker calls a kernel on memory of NaN, then on zeros. If those
 * agree it makes two more calls, and SELDOM_RIGHT is wrong in all four. If not, it repeats the call on NaN and then
 * that on zeros, and the spells look like a dependence on memory for three repeats of each. */
static const char *const strikes[] = {
    [SELDOM_RIGHT] = "xxxxxxx.",
    [WRONG_IN_SPELLS] = ".x...xxx.",
    [NAN_IN_SPELLS] = "x.xxx...x",
};

/* Copies x, and adds 1 or NaN in the calls in which the race strikes. */
static int copy_with_race(const secant_call *call) {
    static size_t earlier_calls;
    const char *outcomes = strikes[*(const fault *)call->user];
    const bool is_wrong = outcomes[earlier_calls % strlen(outcomes)] == 'x';
    earlier_calls++;

    const float *x = call->in[0].data;
    float *y = call->out[0].data;
    const float error = has(call, NAN_IN_SPELLS) ? NAN : 1;
    for (int64_t i = 0; i < secant_count(&call->in[0]); i++) y[i] = is_wrong ? x[i] + error : x[i];
    return 0;
}

static int copy_reference(const secant_call *call) {
    memcpy(call->out[0].data, call->in[0].data, (size_t)secant_count(&call->in[0]) * sizeof(double));
    return 0;
}

#define KERNEL(kernel_name, kind, ...)                                                                                 \
    { .name = #kernel_name, .dtype = SECANT_F32, .user = &(fault){kind}, __VA_ARGS__ }
#define SINE .signature = "x[n,d]>=0<=1.5 -> y[n,d]", .forward = sine, .reference = sine_reference
#define RUNNING_SUM .signature = "x[t,d] -> y[t,d]", .forward = running_sum, .reference = running_sum_reference
#define SCALE_ROWS                                                                                                     \
    .signature = "x[n,d]:const, weight[d] -> y[n,d]", .forward = scale_rows, .backward = scale_rows_backward
#define RACING_COPY .signature = "x[n] -> y[n]", .forward = copy_with_race, .reference = copy_reference

/* clang-format off */
SECANT_KERNELS(
    KERNEL(smaller_eps, SMALLER_EPS, .op = "rms_norm", .forward = rms_norm),
    KERNEL(own_eps, NO_FAULT, .signature = "x[n,d], weight[d] -> y[n,d]", .forward = rms_norm,
           .reference = rms_norm_reference),
    KERNEL(wrong_constant, WRONG_CONSTANT, SINE),
    KERNEL(polynomial, POLYNOMIAL, SINE),
    KERNEL(table, TABLE, SINE),
    KERNEL(half_input, HALF_INPUT, SINE),
    KERNEL(half_result, HALF_RESULT, SINE),
    KERNEL(independent_rows, LATER_ROWS, RUNNING_SUM, .attributes = "carry=0"),
    KERNEL(recurrent_rows, LATER_ROWS, RUNNING_SUM, .attributes = "carry=0.5"),
    KERNEL(last_row_lost, LAST_ROW_LOST, SCALE_ROWS, .attributes = "masks=0"),
    KERNEL(last_row_masked, SIGN_LOST, SCALE_ROWS, .attributes = "masks=1"),
    KERNEL(constant_input, NO_FAULT, .op = "add_rows", .signature = "x[n,d], z[n,d]:const, gain[n]:const -> y[n,d]",
           .forward = add_rows, .backward = add_rows_backward),
    KERNEL(seldom_right, SELDOM_RIGHT, RACING_COPY),
    KERNEL(wrong_in_spells, WRONG_IN_SPELLS, RACING_COPY),
    KERNEL(nan_in_spells, NAN_IN_SPELLS, RACING_COPY),
    KERNEL(seldom_right_with_atomics, SELDOM_RIGHT, RACING_COPY, .flags = SECANT_NONDETERMINISTIC),
    KERNEL(damages_checker, NO_FAULT, .signature = "x[n] -> y[n]", .forward = damage_checker,
           .reference = copy_reference))
/* clang-format on */
