#include "verify/gradient/allowance.h"

#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

/* What is the same for all elements of one output tensor. */
typedef struct {
    const sec_direction_set *set;
    const sec_test_plan *plan;
    const sec_output_range *range;
    double eps;           /* of the forward pass that gave the slopes */
    sec_precision kernel; /* with which the kernel holds the tensor */
    double step_length;   /* about how far an element of x moves */
    double typical_slope;
    double typical_bar;
    double typical_first_bar;
    double largest_slope; /* 0 if no slope plainly stands out from its error bar */
    double forward_error; /* only with a reference; see forward_error_of() */
    bool may_cancel;      /* the forward pass that gave the slopes may round an output at its rounding scale */
} output_tensor;

static double steepest_slope(const output_tensor *tensor, int64_t j) {
    double steepest = 0;
    for (int d = 0; d < tensor->plan->directions; d++) {
        const sec_slopes *slopes = &tensor->set->along[d];
        if (slopes->state[j] == SEC_OUTPUT_SMOOTH) steepest = SEC_MAX(steepest, fabs(slopes->slope[j]));
    }
    return steepest;
}

/* A slope that is too small for the gradient's dtype to hold does not count. */
static bool has_plain_slope(const output_tensor *tensor) {
    const sec_direction_set *set = tensor->set;
    const double underflow = set->function->din->precision.underflow * tensor->step_length;
    for (int64_t j = tensor->range->first; j < tensor->range->end; j++) {
        if (set->pooled_state[j] != SEC_OUTPUT_SMOOTH) continue;
        if (steepest_slope(tensor, j) > SEC_PLAINLY_WRONG_GAP * (set->pooled_bar[j] + underflow)) return true;
    }
    return false;
}

/* Rough outputs count too, since the steepest are the first to be rough. */
static double largest_slope(const output_tensor *tensor) {
    const sec_output_range *range = tensor->range;
    double largest = 0;
    for (int d = 0; d < tensor->plan->directions; d++) {
        const double *slopes = &tensor->set->along[d].slope[range->first];
        largest = fmax(largest, sec_largest_magnitude(slopes, range->end - range->first));
    }
    return largest;
}

static double magnitude_of_output(const sec_function *function, int64_t j) {
    const double typical = function->typical_output[j] != 0 ? function->typical_output[j] : 1;
    return fabs(function->y.values[j]) + typical;
}

/* Returns the RMS relative error of the kernel's outputs against the reference's, beyond the rounding of storing them.
 * It comes from an intermediate value that rounds, such as an angle, and backward rightly shares it. */
static double forward_error_of(const output_tensor *tensor, const double *kernel_outputs) {
    const sec_function *function = tensor->set->function;
    const sec_output_range *range = tensor->range;
    double squares = 0;
    for (int64_t j = range->first; j < range->end; j++) {
        const double expected = function->y.values[j];
        const double storage = tensor->kernel.eps * fabs(expected) + tensor->kernel.underflow;
        const double excess = fabs(kernel_outputs[j - range->first] - expected) - storage;
        if (isfinite(excess) && excess > 0) squares += pow(excess / magnitude_of_output(function, j), 2);
    }
    return sqrt(squares / (double)(range->end - range->first));
}

/* Returns the most that an output could have moved without the stencil seeing it. */
static double bar_of_constant_output(const output_tensor *tensor, int64_t j) {
    const sec_function *function = tensor->set->function;
    double magnitude = function->largest_input;
    if (tensor->typical_bar == 0) magnitude = fmax(magnitude, function->typical_output[j]);

    double bar = SEC_CONSTANT_OUTPUT_ROUNDINGS * tensor->eps * magnitude;
    if (function->uses_reference) bar += tensor->kernel.eps * tensor->plan->step.size * magnitude;

    const double at_first_step = fmax(tensor->typical_first_bar, tensor->set->first_bar[j]);
    const double measured = fmax(tensor->typical_bar, at_first_step);
    return fmax(fmax(bar, measured), tensor->eps * fabs(function->y.values[j]));
}

/* Returns how much an output's slope changes for each unit that the output does. A backward pass that works from the
 * rounded output, as 1 - y * y does, is off by that times the rounding. */
static double slope_per_output(const output_tensor *tensor, int64_t j) {
    const double slope = steepest_slope(tensor, j);
    return tensor->set->curvature[j] < slope ? tensor->set->curvature[j] / slope : 1;
}

/* Returns the error of a backward pass in which terms cancel. The user's inputs are where the kernel is meant to work,
 * so there this does not swallow the gradient of the whole tensor, unless backward has shown that it needs to. */
static double cancellation_in_backward(const output_tensor *tensor, int64_t j) {
    const sec_function *function = tensor->set->function;
    const double size = fabs(function->y.values[j]);
    const double scale = function->rounding_scale[j];

    /* Terms are as large as the output, for a relative move. Those of a saturating function are so for a move of 1. */
    const double of_terms = fmax(tensor->plan->step.size * scale, tensor->step_length * fmin(fmax(size, scale), 1));
    const double of_output = slope_per_output(tensor, j) * fmin(size, scale);
    const double error = SEC_CANCELLATION_ROUNDINGS * tensor->kernel.eps * fmax(of_terms, of_output);
    if (!function->has_user_inputs || function->may_lose_gradient || tensor->largest_slope == 0) return error;

    const double most = fmax(SEC_MOST_CANCELLED_SLOPE, tensor->kernel.eps) * tensor->largest_slope;
    return fmin(error, most);
}

/* Returns the relative error of a slope that backward computes from a stored output: in proportion to one that has
 * underflowed, or in a stress case from exp of a large one, such as a log-sum. */
static double error_from_stored_output(const output_tensor *tensor, int64_t j) {
    const sec_function *function = tensor->set->function;
    const double size = fabs(function->y.values[j]);
    if (size == 0) return 0;

    const bool is_stressed = function->run->test_case->values != SEC_ORDINARY;
    const double from_exp = is_stressed ? SEC_OUTPUT_ROUNDINGS * tensor->kernel.eps * size : 0;
    return fmin(1, tensor->kernel.underflow / size + from_exp);
}

/* Slopes from the reference are far sharper than the kernel's backward pass can be, so they get the kernel's errors. */
static double error_against_reference(const output_tensor *tensor, int64_t j) {
    const sec_function *function = tensor->set->function;
    const sec_precision kernel = tensor->kernel;
    const double step_size = tensor->plan->step.size;
    const double slope = steepest_slope(tensor, j);

    const double from_rounding =
        SEC_REFERENCE_SLOPE_ROUNDINGS[kernel.kind] * kernel.eps * (slope + tensor->typical_slope);
    const double from_conditioning =
        SEC_MOVE_ROUNDINGS[kernel.kind] * kernel.eps * tensor->set->curvature[j] / step_size;
    const double shared = tensor->forward_error * magnitude_of_output(function, j) * step_size;
    return from_rounding + from_conditioning + shared + slope * error_from_stored_output(tensor, j);
}

static double cancellation_in_forward(const output_tensor *tensor, int64_t j) {
    return SEC_CANCELLATION_ROUNDINGS * tensor->eps * tensor->set->function->rounding_scale[j];
}

static double bar_of_moving_output(const output_tensor *tensor, int64_t j) {
    const sec_function *function = tensor->set->function;
    double bar = tensor->set->pooled_bar[j];
    if (function->uses_reference) bar += error_against_reference(tensor, j);

    if (tensor->may_cancel) bar = fmax(bar, cancellation_in_forward(tensor, j));
    if (function->uses_reference || !tensor->may_cancel) bar = fmax(bar, cancellation_in_backward(tensor, j));
    return bar;
}

/* Returns by what factor an allowance for cancellation in forward would weaken the signal from a tensor. */
static double cost_of_cancellation(const output_tensor *tensor) {
    const sec_direction_set *set = tensor->set;
    double sharp = 0;
    double blunt = 0;
    for (int64_t j = tensor->range->first; j < tensor->range->end; j++) {
        if (set->pooled_state[j] != SEC_OUTPUT_SMOOTH) continue;
        const double slope = steepest_slope(tensor, j);
        const double plain = slope / set->pooled_bar[j];
        const double widened = slope / fmax(set->pooled_bar[j], cancellation_in_forward(tensor, j));
        sharp += plain * plain;
        blunt += widened * widened;
    }
    return sharp > 0 ? sqrt(sharp / blunt) : 1;
}

/* An output that is a difference of larger terms moves in stairs as high as their rounding, and a step beyond the
 * standard one crosses some. One that is simply small, as exp(-x) is, has no such stairs. */
static int look_for_cancellation(sec_direction_set *set, output_tensor *tensor) {
    sec_function *function = set->function;
    const double size = SEC_CANCELLATION_PROBE_STEP * sec_standard_step_size(function);
    const sec_step step = sec_step_of_all(function, size, tensor->plan->step.least_magnitude);
    const sec_stencil_options options = {.step_factor = 1, .rounding_scale = function->rounding_scale};
    sec_direction_set_redraw(set, &step, 0);
    SEC_TRY(sec_function_slopes(function, set->direction, &options, &set->spare));

    tensor->may_cancel = false;
    for (int64_t j = tensor->range->first; j < tensor->range->end; j++) {
        const double roughness = sec_stencil_roughness(&function->stencil, j);
        const double own_rounding =
            SEC_NOISE_ROUNDINGS[tensor->kernel.kind] * tensor->eps * fabs(function->y.values[j]);
        const double stair = SEC_LOWEST_STAIR * tensor->eps * function->rounding_scale[j];
        if (roughness > own_rounding && roughness > stair) tensor->may_cancel = true;
    }
    return 0;
}

static output_tensor describe_tensor(const sec_direction_set *set, const sec_test_plan *plan, int range_index) {
    const sec_function *function = set->function;
    const sec_output_range *range = &function->y.range[range_index];
    const sec_operand *dout = sec_function_dout(function, range_index);
    output_tensor tensor = {
        .set = set,
        .plan = plan,
        .range = range,
        .eps = range->precision.eps,
        .kernel = dout->precision,
        .step_length = sec_typical_magnitude(set->direction, function->count),
        .typical_slope = sec_typical_magnitude(&set->along[0].slope[range->first], dout->count),
        .typical_bar = sec_typical_magnitude(&set->pooled_bar[range->first], dout->count),
        .typical_first_bar = sec_typical_magnitude(&set->first_bar[range->first], dout->count),
        .may_cancel = true,
    };
    if (has_plain_slope(&tensor)) tensor.largest_slope = largest_slope(&tensor);

    if (function->uses_reference) {
        tensor.typical_bar += tensor.kernel.eps * tensor.typical_slope;
        tensor.forward_error = forward_error_of(&tensor, function->run->values.out[dout->index]);
    }
    return tensor;
}

/* Returns how far an output could move in one step, if it changed by the magnitude at which it is rounded whenever x
 * changed by its own. A steeper slope would show, even one that held for only one rounding of x. */
static double plausible_move(const output_tensor *tensor, int64_t j) {
    const sec_function *function = tensor->set->function;
    double magnitude = fabs(function->y.values[j]) + function->rounding_scale[j];
    if (tensor->set->pooled_state[j] == SEC_OUTPUT_CONSTANT)
        magnitude += function->has_user_inputs ? 1 : function->largest_input;
    else if (!function->uses_reference)
        magnitude = fmax(magnitude, tensor->set->pooled_bar[j] / tensor->eps);

    return tensor->plan->step.size * magnitude + steepest_slope(tensor, j) + tensor->typical_slope;
}

static void widen_tensor(sec_direction_set *set, const output_tensor *tensor) {
    for (int64_t j = tensor->range->first; j < tensor->range->end; j++) {
        if (set->pooled_state[j] == SEC_OUTPUT_CONSTANT) set->pooled_bar[j] = bar_of_constant_output(tensor, j);
        if (set->pooled_state[j] == SEC_OUTPUT_SMOOTH) set->pooled_bar[j] = bar_of_moving_output(tensor, j);
        if (isinf(set->pooled_bar[j])) set->pooled_state[j] = SEC_OUTPUT_ROUGH;
        set->plausible_move[j] = plausible_move(tensor, j);
    }
}

int sec_widen_error_bars(sec_direction_set *set, const sec_test_plan *plan) {
    const sec_function *function = set->function;
    const bool may_probe = function->has_user_inputs && !function->uses_reference;

    set->shows_slope = false;
    for (int r = 0; r < function->y.ranges; r++) {
        sec_direction_set_redraw(set, &plan->step, 0);
        output_tensor tensor = describe_tensor(set, plan, r);
        if (tensor.largest_slope > 0) set->shows_slope = true;

        /* A pass that moves only some elements is held to the slopes of the whole input. */
        if (set->is_first) set->first_steepness[r] = tensor.largest_slope / plan->step.size;
        tensor.largest_slope = fmax(tensor.largest_slope, set->first_steepness[r] * plan->step.size);

        if (may_probe && cost_of_cancellation(&tensor) > SEC_COSTLY_CANCELLATION)
            SEC_TRY(look_for_cancellation(set, &tensor));
        widen_tensor(set, &tensor);
    }
    return 0;
}
