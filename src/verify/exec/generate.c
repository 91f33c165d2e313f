#include "verify/exec/generate.h"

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
};

static const double SATURATING_FACTOR = 30;

enum {
    ZERO_EVERY = 3,    /* under SEC_ZEROS, one element in so many is zero */
    UNTIED_EVERY = 8,  /* under SEC_TIES, one element in so many keeps a value of its own */
    DISTINCT_ROWS = 5, /* under SEC_REPEATED, of a sequence */
    INTEGER_RANGE = 8  /* of integers that have no bound */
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

static double scale_of(const sec_subject *subject, const sec_operand *operand, sec_value_kind kind) {
    const secant_dtype dtype = operand->shape.dtype == SECANT_F16 ? SECANT_F16 : subject->kernel.dtype;
    const stress_sizes *stress = &stress_by_dtype[dtype];
    if (operand->role == SEC_DOUT) return kind == SEC_LARGE ? stress->large_upstream : 1;
    if (is_weight(&subject->signature, operand)) return weight_scale(operand);

    switch (kind) {
    case SEC_TINY: return stress->tiny;
    case SEC_LARGE: return stress->large;
    case SEC_SATURATING: return SATURATING_FACTOR;
    default: return 1;
    }
}

static double mean_of(const sec_subject *subject, sec_value_kind kind) {
    const stress_sizes *stress = &stress_by_dtype[subject->kernel.dtype];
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
    const double scale = scale_of(run->subject, operand, kind);
    const double mean = is_main ? mean_of(run->subject, kind) : 0;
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
}

/* In the next three functions `draw` is a random integer below the bound. The ends of each range come at fixed
 * positions, since that is where bounds are off by one. */
static int64_t mask_at(int64_t i, int64_t draw) {
    if (i == 0) return 1;
    if (i == 1) return 0;
    return draw % 4 != 0;
}

static int64_t length_at(int64_t i, int64_t draw, int64_t bound) {
    if (i == 1) return bound;
    if (i == 2) return 1;
    return draw + 1;
}

static int64_t index_at(int64_t i, int64_t draw, int64_t bound, int64_t count, sec_value_kind kind) {
    if (kind == SEC_REPEATED) return draw % 5 == 1 ? 0 : bound - 1;
    if (i == 0) return bound - 1;
    if (i == count - 1) return 0;
    return draw;
}

static void generate_integers(const sec_case_run *run, const sec_operand *operand, sec_value_kind kind,
                              double *values) {
    const sec_spec *spec = operand->spec;
    const int64_t bound = spec->bound.terms ? sec_extent_value(&spec->bound, run->test_case->dim) : INTEGER_RANGE;

    for (int64_t i = 0; i < operand->count; i++) {
        const int64_t draw = sec_random_below(run->random, bound);
        switch (spec->content) {
        case SEC_MASK: values[i] = (double)mask_at(i, draw); break;
        case SEC_LENGTH: values[i] = (double)length_at(i, draw, bound); break;
        case SEC_INDEX: values[i] = (double)index_at(i, draw, bound, operand->count, kind); break;
        case SEC_NUMBERS: values[i] = fmin(fmax((double)draw, floor(spec->low) + 1), ceil(spec->high) - 1); break;
        }
    }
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
            generate_integers(run, operand, kind, values);

        sec_round(values, operand->shape.dtype, operand->count);
        if (is_real) has_seen_floats = true;
    }
}
