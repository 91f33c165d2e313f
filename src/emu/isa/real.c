/* Each result is computed in double and rounded again. For a narrower type that gives the same as one rounding, except
 * in a fused multiply-add. */
#include "emu/isa/real.h"

#include "emu/isa/compute.h"

#include <math.h>

static double add(const emu_form *form, const double *x) {
    (void)form;
    return x[0] + x[1];
}

static double subtract(const emu_form *form, const double *x) {
    (void)form;
    return x[0] - x[1];
}

static double multiply(const emu_form *form, const double *x) {
    (void)form;
    return x[0] * x[1];
}

static double divide(const emu_form *form, const double *x) {
    (void)form;
    return x[0] / x[1];
}

static double reciprocal(const emu_form *form, const double *x) {
    (void)form;
    return 1 / x[0];
}

static double square_root(const emu_form *form, const double *x) {
    (void)form;
    return sqrt(x[0]);
}

/* Returns a sum, with its last bit set if it is not exact. Rounding that again never meets a false tie. */
static double sum_rounded_to_odd(double a, double b) {
    const double sum = a + b;
    const double part_of_b = sum - a;
    const double error = (a - (sum - part_of_b)) + (b - part_of_b);
    if (!isfinite(sum) || error == 0 || emu_f64_bits(sum) % 2 == 1) return sum;
    return nextafter(sum, copysign(INFINITY, error));
}

/* A product of two numbers of 16 bits is exact in double. */
static double fused_multiply_add(const emu_form *form, const double *x) {
    if (form->type[0] == EMU_F64) return fma(x[0], x[1], x[2]);
    if (form->type[0] == EMU_F32) return fmaf((float)x[0], (float)x[1], (float)x[2]);
    return sum_rounded_to_odd(x[0] * x[1], x[2]);
}

static double absolute(const emu_form *form, const double *x) {
    (void)form;
    return fabs(x[0]);
}

static double negate(const emu_form *form, const double *x) {
    (void)form;
    return -x[0];
}

static double copy_sign(const emu_form *form, const double *x) {
    (void)form;
    return copysign(x[1], x[0]);
}

static double extreme(const emu_form *form, const double *x) {
    if (isnan(x[0]) || isnan(x[1])) return form->flags & EMU_KEEPS_NAN ? NAN : x[isnan(x[0]) != 0];

    const bool is_first_less = x[0] < x[1] || (x[0] == x[1] && signbit(x[0]));
    return is_first_less == (form->opcode->variant == EMU_MIN) ? x[0] : x[1];
}

#define ALL_TYPES EMU_FLOAT_TYPES EMU_HALF_TYPES "ftz "
#define ROUNDED ALL_TYPES EMU_ROUNDINGS "sat "
#define ROUNDED_WIDE EMU_FLOAT_TYPES EMU_ROUNDINGS "ftz "

const emu_opcode emu_real_opcodes[] = {
    {"add", "dss", 1, ROUNDED, .compute = emu_compute_real, .real = add},
    {"sub", "dss", 1, ROUNDED, .compute = emu_compute_real, .real = subtract},
    {"mul", "dss", 1, ROUNDED, .compute = emu_compute_real, .real = multiply},
    {"fma", "dsss", 1, ROUNDED "relu ", .compute = emu_compute_real, .real = fused_multiply_add},
    {"mad", "dsss", 1, ROUNDED_WIDE "sat ", .compute = emu_compute_real, .real = fused_multiply_add},
    {"div", "dss", 1, ROUNDED_WIDE, .compute = emu_compute_real, .real = divide},
    {"rcp", "ds", 1, ROUNDED_WIDE, .compute = emu_compute_real, .real = reciprocal},
    {"sqrt", "ds", 1, ROUNDED_WIDE, .compute = emu_compute_real, .real = square_root},
    {"abs", "ds", 1, ALL_TYPES, .compute = emu_compute_real, .real = absolute},
    {"neg", "ds", 1, ALL_TYPES, .compute = emu_compute_real, .real = negate},
    {"copysign", "dss", 1, EMU_FLOAT_TYPES, .compute = emu_compute_real, .real = copy_sign},
    {"min", "dss", 1, ALL_TYPES "NaN ", .compute = emu_compute_real, .real = extreme, .variant = EMU_MIN},
    {"max", "dss", 1, ALL_TYPES "NaN ", .compute = emu_compute_real, .real = extreme, .variant = EMU_MAX},
    {0},
};
