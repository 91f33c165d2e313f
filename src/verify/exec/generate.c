#include "verify/exec/generate.h"

#include "verify/exec/integers.h"

#include <float.h>
#include <math.h>

/* How far each stress goes in a dtype. */
typedef struct {
    double tiny; /* factors on standard normal inputs */
    double large;
    double large_upstream; /* the factor on upstream gradients, beside large inputs */
    double offset;         /* a mean at which a one-pass variance cancels */
    double negative;       /* a mean at which exp underflows */
} stress_sizes;

static const stress_sizes stress_by_dtype[] = {
    [SECANT_F64] = {.tiny = 1e-7, .large = 3e5, .large_upstream = 100, .offset = 100, .negative = -1000},
    [SECANT_F32] = {.tiny = 1e-7, .large = 3e5, .large_upstream = 100, .offset = 100, .negative = -150},
    [SECANT_F16] = {.tiny = 0x1p-8, .large = 100, .large_upstream = 1, .offset = 8, .negative = -150},
    [SECANT_BF16] = {.tiny = 1e-7, .large = 3e5, .large_upstream = 100, .offset = 8, .negative = -150},
    [SECANT_F8E4M3] = {.tiny = 0x1p-7, .large = 200},
    [SECANT_F8E5M2] = {.tiny = 0x1p-14, .large = 25000},
};

static const double SATURATING_FACTOR = 30;

enum {
    ZERO_EVERY = 3,   /* under SEC_ZEROS, one element in so many is zero */
    UNTIED_EVERY = 8, /* under SEC_TIES, one element in so many keeps a value of its own */
    MASKED_EVERY = 3, /* under SEC_MASKED, one element in so many of a row with scattered masks is -Inf */
    DISTINCT_ROWS = 5 /* under SEC_REPEATED, of a sequence */
};

/* Returns whether an operand is a weight: an input matrix that shares no dimension with the leading axes of the first
 * input, which are taken to be the batch and time. */
static bool is_weight(const sec_signature *signature, const sec_operand *operand) {
    if (operand->role != SEC_IN || operand->index == 0 || operand->spec->rank < 2) return false;

    const sec_spec *first_input = &signature->tensor[0];
    const int leading_axes = first_input->rank > 1 ? first_input->rank - 1 : first_input->rank;
    for (int axis = 0; axis < leading_axes; axis++)
        for (int d = 0; d < signature->dims; d++)
            if (sec_extent_uses(&first_input->extent[axis], d) && sec_spec_axis(operand->spec, d) >= 0) return false;
    return true;
}

/* Weights are scaled as in a network, so that long sums neither saturate nor turn chaotic. An axis of 4*h counts as
 * h. */
static double weight_scale(const sec_operand *weight) {
    int64_t longest = 1;
    for (int axis = 0; axis < weight->shape.rank; axis++) {
        int64_t blocks;
        if (sec_extent_dim(&weight->spec->extent[axis], &blocks) < 0) blocks = 1;
        longest = SEC_MAX(longest, weight->shape.shape[axis] / blocks);
    }
    return 1 / sqrt((double)longest);
}

/* A kernel that keeps anything in f16 has only that range to spare. */
static bool has_range_of_f16(const sec_case_run *run) {
    SEC_EACH (operand, ((sec_operands){.first = run->arguments.first, .end = run->results.end}))
        if (operand->precision.underflow > FLT_MIN) return true;
    return run->subject->kernel.dtype == SECANT_F16;
}

double sec_upstream_factor(const sec_case_run *run) {
    switch (run->test_case->values) {
    case SEC_TINY_GRAD: return has_range_of_f16(run) ? 0x1p-8 : 0x1p-50;
    case SEC_SCALED_GRAD: return has_range_of_f16(run) ? 0x1p10 : 0x1p24;
    default: return 1;
    }
}

/* A kernel that declares f16 arithmetic has only the range of that. One in fp8 scales its values. */
static const stress_sizes *stresses_of(const sec_case_run *run) {
    const double declared_underflow = sec_precision_declared_for(run)->arithmetic.underflow;
    const bool computes_in_f16 = declared_underflow == sec_storage_precision(SECANT_F16).underflow;
    return &stress_by_dtype[computes_in_f16 ? SECANT_F16 : run->subject->kernel.dtype];
}

/* Weights in fp8 come with a scale of their own, and use their whole range. */
static double scale_of(const sec_case_run *run, const sec_operand *operand, sec_value_kind kind) {
    const sec_subject *subject = run->subject;
    const bool is_fp8 = sec_is_fp8(operand->shape.dtype);
    const bool has_own_range = is_fp8 || operand->shape.dtype == SECANT_F16;
    const stress_sizes *stress = has_own_range ? &stress_by_dtype[operand->shape.dtype] : stresses_of(run);

    if (operand->role == SEC_DOUT && kind == SEC_LARGE) return stress->large_upstream;
    if (operand->role == SEC_DOUT) return kind == run->test_case->values ? sec_upstream_factor(run) : 1;
    if (operand->spec->scale > 0) return operand->spec->scale;
    if (is_weight(&subject->signature, operand) && !is_fp8) return weight_scale(operand);

    switch (kind) {
    case SEC_TINY: return stress->tiny;
    case SEC_LARGE: return stress->large;
    case SEC_SATURATING: return SATURATING_FACTOR;
    default: return 1;
    }
}

static double mean_of(const sec_case_run *run, sec_value_kind kind) {
    const stress_sizes *stress = stresses_of(run);
    switch (kind) {
    case SEC_OFFSET: return stress->offset;
    case SEC_NEGATIVE: return stress->negative;
    default: return 0;
    }
}

/* Moves a value into an input's domain, keeping its magnitude as a distance from the edge where that fits.
 * `fraction` is a random number well inside (0, 1), for where it does not. */
static double move_into_domain(const sec_operand *input, double x, double fraction) {
    const sec_spec *spec = input->spec;
    const secant_dtype dtype = input->shape.dtype;
    if (!sec_spec_allows(spec, x)) {
        const double distance = x != 0 ? fabs(x) : fraction;
        x = x <= spec->low ? spec->low + distance : spec->high - distance;
    }
    if (!sec_spec_allows(spec, x)) x = spec->low + (spec->high - spec->low) * fraction;

    /* Rounding to the dtype may land on an edge that the domain leaves out. */
    sec_round(&x, dtype, 1);
    for (int attempt = 0; attempt < 2 && !sec_spec_allows(spec, x); attempt++) {
        const double ulp = fmax(sec_ulp(x, dtype), sec_dtype(dtype)->tiny);
        x += x <= spec->low ? ulp : -ulp;
        sec_round(&x, dtype, 1);
    }
    return x;
}

/* One tensor of floats that is being filled. */
typedef struct {
    const sec_case_run *run;
    const sec_operand *operand;
    sec_value_kind kind;
    bool is_main;      /* the first tensor of floats, which is taken to be the data and not a parameter */
    uint64_t key;      /* of this tensor's hashes */
    int64_t first_row; /* the elements in its first row, or 0 if it has no second one */
} float_tensor;

/* Returns what a stress makes of the normal number at position i, before it is scaled. */
static double apply_stress(const float_tensor *tensor, int64_t i, double normal) {
    static const double tied_values[] = {1, -1, 0.5, 2};
    const bool is_input = tensor->operand->role == SEC_IN;
    const bool is_in_first_row = i < tensor->first_row;

    if (tensor->kind == SEC_ZEROS) {
        if (tensor->is_main && is_in_first_row) return 0;
        if (sec_hash(tensor->key, (uint64_t)i) % ZERO_EVERY == 0) return 0;
    }

    if (tensor->kind == SEC_BLANK && is_input) {
        const bool is_only_input = tensor->run->subject->signature.inputs == 1;
        if (!tensor->is_main || is_only_input) return 0;
    }

    if (tensor->kind == SEC_TIES && is_input && sec_hash(tensor->key, (uint64_t)i) % UNTIED_EVERY != 0) {
        if (is_in_first_row) return tied_values[0];

        /* This hash is the same in every tensor, so that tensors also tie with each other. */
        const uint64_t draw = sec_hash(tensor->run->test_case->seed, ~(uint64_t)i);
        return tied_values[draw % SEC_COUNT(tied_values)];
    }
    return normal;
}

/* A sequence of symbols has few distinct rows once it is embedded, which some kernels make use of. */
static void repeat_rows(const float_tensor *tensor, double *values) {
    const secant_tensor *shape = &tensor->operand->shape;
    const int64_t width = shape->shape[shape->rank - 1];
    const int64_t rows = tensor->operand->count / width;
    for (int64_t row = DISTINCT_ROWS; row < rows; row++) {
        const int64_t source = (int64_t)(sec_hash(tensor->key, (uint64_t)row) % DISTINCT_ROWS);
        memcpy(&values[row * width], &values[source * width], (size_t)width * sizeof *values);
    }
}

/* The rows take turns: their first part is masked, their last part, scattered elements, or all but one. Each keeps an
 * element, since a softmax of nothing is undefined. */
static void mask_rows(const float_tensor *tensor, double *values) {
    const secant_tensor *shape = &tensor->operand->shape;
    const int64_t width = shape->rank > 0 ? shape->shape[shape->rank - 1] : 1;

    for (int64_t row = 0; row < tensor->operand->count / width; row++) {
        const int64_t anywhere = (int64_t)(sec_hash(~tensor->key, (uint64_t)row) % (uint64_t)width);
        const int64_t kept = row == 0 ? width - 1 - anywhere / 4 : anywhere;

        for (int64_t k = 0; k < width; k++) {
            const bool is_drawn = sec_hash(tensor->key, (uint64_t)(row * width + k)) % MASKED_EVERY == 0;
            const bool is_masked[] = {(k < kept), (k > kept), is_drawn, true};
            if (k != kept && is_masked[row % SEC_COUNT(is_masked)]) values[row * width + k] = -INFINITY;
        }
    }
}

static void generate_floats(const sec_case_run *run, const sec_operand *operand, sec_value_kind kind, bool is_main,
                            double *values) {
    const secant_tensor *shape = &operand->shape;
    const float_tensor tensor = {
        .run = run,
        .operand = operand,
        .kind = kind,
        .is_main = is_main,
        .key = sec_hash(run->test_case->seed, (uint64_t)operand->tensor),
        .first_row = shape->rank > 1 && shape->shape[0] > 1 ? shape->stride[0] : 0,
    };
    const double scale = scale_of(run, operand, kind);
    const double mean = is_main && operand->spec->scale == 0 ? mean_of(run, kind) : 0;
    const bool has_domain = operand->role == SEC_IN && (isfinite(operand->spec->low) || isfinite(operand->spec->high));

    for (int64_t i = 0; i < operand->count; i++) {
        double normal = sec_normal(run->random);
        if (normal == 0) normal = 1; /* exact zeros are a stress of their own */
        values[i] = apply_stress(&tensor, i, normal) * scale + mean;

        if (has_domain) {
            const double fraction = 1.9 * fabs(sec_jitter(tensor.key, (uint64_t)i)) - 0.92; /* from 0.03 to 0.98 */
            values[i] = move_into_domain(operand, values[i], fraction);
        }
    }

    const bool is_sequence = operand->tensor == 0 && shape->rank > 2;
    if (kind == SEC_REPEATED && is_sequence) repeat_rows(&tensor, values);
    if (kind == SEC_MASKED && operand->role == SEC_IN && sec_subject_masks(run->subject, operand->index))
        mask_rows(&tensor, values);
}

void sec_generate_arguments(const sec_case_run *run, sec_value_kind kind, const sec_arrays *arguments) {
    bool has_seen_floats = false;
    SEC_EACH (operand, run->arguments) {
        double *values = sec_array(arguments, operand);
        const double *given = sec_array(&run->subject->given, operand);
        const bool is_real = sec_spec_is_real(operand->spec);

        sec_random_seed(run->random, run->test_case->seed, (uint64_t)operand->tensor);
        if (given)
            memcpy(values, given, (size_t)operand->count * sizeof *values);
        else if (is_real)
            generate_floats(run, operand, kind, !has_seen_floats, values);
        else
            sec_generate_integers(run, operand, kind, values);

        sec_round(values, operand->shape.dtype, operand->count);
        if (is_real) has_seen_floats = true;
    }
}
