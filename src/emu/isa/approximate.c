#include "emu/isa/approximate.h"

#include "core/random.h"
#include "emu/isa/compute.h"

#include <math.h>

/* The errors that the manual allows. Those that are no power of two are given there as one, such as 2^-22.9. */
static const double RECIPROCAL_ULPS = 1;
static const double QUOTIENT_ULPS = 2;
static const double EXP2_ULPS = 2;
static const double EXP2_F16_RELATIVE = 0x1.125p-10;
static const double SQRT_RELATIVE = 0x1p-23;
static const double RSQRT_RELATIVE = 0x1.125p-23;
static const double LOG2_ERROR = 0x1p-22; /* absolute from 0.5 to 2, and relative elsewhere */
static const double SINE_ABSOLUTE = 0x1.6ap-21;
static const double FAR_SINE_ABSOLUTE = 0x1.3b2p-15; /* beyond 2 pi, and up to 100 pi */
static const double TANH_RELATIVE = 0x1p-11;

/* The error of tanh shrinks with its slope, to this part of the above. At full size it would swamp 1 + tanh(x) for
 * a negative x, and fail every GELU that is compiled with fast math. */
static const double LEAST_PART_OF_TANH_ERROR = 0x1p-5;

/* div.approx takes the reciprocal of a larger divisor for zero. */
static const double LARGEST_DIVISOR = 0x1p126;

static emu_type type_of(const emu_form *form) {
    return emu_element_type(form->type[0]);
}

static bool is_power_of_two(double x) {
    return (emu_f64_bits(x) & emu_low_bits(52)) == 0;
}

/* Returns a number that is within `error` of the exact one even once it has been rounded. */
static double erring(const emu_form *form, const double *x, double exact, double error) {
    if (!isfinite(exact) || exact == 0) return exact;

    const double spread = error - emu_ulp(fabs(exact) + error, type_of(form)) / 2;
    const uint64_t key = sec_hash(emu_f64_bits(fabs(x[0])) + (uint8_t)form->opcode->name[1], emu_f64_bits(fabs(x[1])));
    const double fraction = 2 * sec_hash_fraction(key) - 1;
    return spread > 0 ? exact + copysign(spread, exact) * fraction : exact;
}

/* A result that underflows keeps its sign, and one that rounds to zero is zero. */
static double erring_by_ulps(const emu_form *form, const double *x, double exact, double ulps) {
    const double ulp = emu_ulp(exact, type_of(form));
    return fabs(exact) < ulps * ulp ? exact : erring(form, x, exact, ulps * ulp);
}

static double reciprocal(const emu_form *form, const double *x) {
    return is_power_of_two(x[0]) ? 1 / x[0] : erring_by_ulps(form, x, 1 / x[0], RECIPROCAL_ULPS);
}

static double full_quotient(const emu_form *form, const double *x) {
    return is_power_of_two(x[1]) ? x[0] / x[1] : erring_by_ulps(form, x, x[0] / x[1], QUOTIENT_ULPS);
}

static double quotient(const emu_form *form, const double *x) {
    return fabs(x[1]) > LARGEST_DIVISOR ? x[0] * copysign(0, x[1]) : full_quotient(form, x);
}

static double square_root(const emu_form *form, const double *x) {
    const double exact = sqrt(x[0]);
    return is_power_of_two(exact) ? exact : erring(form, x, exact, SQRT_RELATIVE * exact);
}

static double reciprocal_root(const emu_form *form, const double *x) {
    const double exact = 1 / sqrt(x[0]);
    return is_power_of_two(exact) || form->type[0] == EMU_F64 ? exact : erring(form, x, exact, RSQRT_RELATIVE * exact);
}

static double power_of_two(const emu_form *form, const double *x) {
    const double exact = exp2(x[0]);
    if (is_power_of_two(exact)) return exact;
    if (type_of(form) == EMU_F32) return erring_by_ulps(form, x, exact, EXP2_ULPS);
    return erring(form, x, exact, exact * EXP2_F16_RELATIVE);
}

static double logarithm(const emu_form *form, const double *x) {
    const double exact = log2(x[0]);
    return is_power_of_two(x[0]) ? exact : erring(form, x, exact, LOG2_ERROR * fmax(1, fabs(exact)));
}

/* The error of reducing an angle grows with it. The manual promises nothing beyond 100 pi. */
static double erring_as_sine(const emu_form *form, const double *x, double exact) {
    const double turns = fabs(x[0]) / (2 * M_PI);
    if (turns == 0) return exact;

    const double error = turns <= 1 ? SINE_ABSOLUTE : FAR_SINE_ABSOLUTE * turns / 50;
    return isnan(exact) ? exact : fmax(-1, fmin(erring(form, x, exact, error), 1));
}

static double sine(const emu_form *form, const double *x) {
    return erring_as_sine(form, x, sin(x[0]));
}

static double cosine(const emu_form *form, const double *x) {
    return erring_as_sine(form, x, cos(x[0]));
}

static double hyperbolic_tangent(const emu_form *form, const double *x) {
    const double exact = tanh(x[0]);
    if (isnan(exact) || fabsf((float)exact) == 1 || emu_flush(exact, type_of(form)) == 0) return exact;

    const double allowed = fabs(exact) * TANH_RELATIVE;
    const double error = allowed * fmax(1 - exact * exact, LEAST_PART_OF_TANH_ERROR);
    return fmax(-1, fmin(erring(form, x, exact, error), 1));
}

/* These look at the upper half of an f64, and give only that half. */
static uint64_t gross_f64(const emu_form *form, const uint64_t *x) {
    const uint64_t upper_half = ~(uint64_t)UINT32_MAX;
    const double source = emu_flush(emu_f64(x[0] & upper_half), EMU_F64);
    const double result = emu_flush(1 / (form->opcode->variant ? sqrt(source) : source), EMU_F64);
    return (isnan(result) ? INT64_MAX : emu_f64_bits(result)) & upper_half;
}

const emu_opcode emu_approximate_opcodes[] = {
    {"rcp approx f32", "ds", 1, "ftz ", .compute = emu_compute_real, .real = reciprocal},
    {"div approx f32", "dss", 1, "ftz ", .compute = emu_compute_real, .real = quotient},
    {"div full f32", "dss", 1, "ftz ", .compute = emu_compute_real, .real = full_quotient},
    {"sqrt approx f32", "ds", 1, "ftz ", .compute = emu_compute_real, .real = square_root},
    {"rcp approx ftz f64", "ds", 1, "", .compute = gross_f64, .variant = false},
    {"rsqrt approx ftz f64", "ds", 1, "", .compute = gross_f64, .variant = true},
    {"rsqrt approx", "ds", 1, EMU_FLOAT_TYPES "ftz ", .compute = emu_compute_real, .real = reciprocal_root},
    {"ex2 approx", "ds", 1, "f16 f16x2 f32 ftz ", .compute = emu_compute_real, .real = power_of_two},
    {"lg2 approx f32", "ds", 1, "ftz ", .compute = emu_compute_real, .real = logarithm},
    {"sin approx f32", "ds", 1, "ftz ", .compute = emu_compute_real, .real = sine},
    {"cos approx f32", "ds", 1, "ftz ", .compute = emu_compute_real, .real = cosine},
    {"tanh approx", "ds", 1, "f16 f16x2 f32 ", .compute = emu_compute_real, .real = hyperbolic_tangent,
     .is_coarse = true},
    {0},
};
