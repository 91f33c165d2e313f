/* What the reference of an op is written with: the type `real`, the macro OP, and may_round.
 *
 * Each file in ops/reference is compiled three times, with `real` as float, double and long double. <tgmath.h> makes
 * exp, sqrt and the like follow that type.
 *
 * In a reference all tensors are contiguous, and backward overwrites the gradients. Its functions are called `forward`,
 * `backward` if the op has a gradient, and `workspace_size` if it needs scratch memory. secant-architecture(7) lists
 * the steps for adding an op.
 *
 * `secant new --op NAME` makes a plug-in of the file's first comment and of the lines between its "secant new:"
 * markers, with may_round left out. That code must therefore also be valid C++, for CUDA, and must call its functions
 * by the three names above. run/new/excerpt.h describes the markers. */
#ifndef SEC_OPS_REAL_H
#define SEC_OPS_REAL_H

#include "core/dtype.h"
#include "ops/rounding_noise.h"
#include "ops/traits.h"

#include <tgmath.h>
#undef I /* the imaginary unit; in the references it is the input width */

/* TYPED(name) gives a global name a suffix for the precision, so that the three builds link together. */
#if defined(SEC_REAL_F32)
typedef float real;
#define REAL_DTYPE SECANT_F32
#define TYPED(name) sec_##name##_f32
#elif defined(SEC_REAL_WIDE)
typedef long double real;
#define REAL_DTYPE SEC_WIDE
#define TYPED(name) sec_##name##_wide
#else
typedef double real;
#define REAL_DTYPE SECANT_F64
#define TYPED(name) sec_##name##_f64
#endif

/* Defines an op, as the kernel descriptor TYPED(op_NAME). The signature follows the grammar of secant-kernel(3). After
 * it come the other fields of the descriptor, and TRAITS if the op has any:
 *
 *     OP(batch_norm, "x[n,d], weight[d], bias[d] -> y[n,d]; eps=1e-5|0.01",
 *        .forward = forward, .backward = backward, TRAITS(.mixes_rows = true)); */
#define OP(op_name, op_signature, ...)                                                                                 \
    const secant_kernel TYPED(op_##op_name) = {.name = #op_name,                                                       \
                                               .signature = (op_signature),                                            \
                                               .op = #op_name,                                                         \
                                               .dtype = REAL_DTYPE,                                                    \
                                               .attributes = "*",                                                      \
                                               __VA_ARGS__}

/* Within OP, sets fields of the op's sec_op_traits. The descriptor's `user` points to them. */
#define TRAITS(...) .user = (&(sec_op_traits){__VA_ARGS__})

/* Marks a value that a correct kernel may approximate, round or flush to zero. Returns x itself, unless the checker has
 * turned rounding noise on. */
static inline real may_round(real x) {
    const sec_noise_sizes *size = &sec_thread_noise.size;
    if (size->relative == 0) return x;

    const real largest_error = x * (real)size->relative + (real)size->flushed;
    return x + (real)sec_draw_noise() * largest_error;
}

/* Like may_round, for a value that a kernel may compute as a difference of numbers near 1, such as a sigmoid from a
 * tanh. Its error then does not shrink with the value. */
static inline real may_round_near_one(real x) {
    const sec_noise_sizes *size = &sec_thread_noise.size;
    if (size->relative == 0) return x;

    const real rounded = may_round(x);
    return rounded + (real)(size->near_one * sec_draw_noise());
}

/* Like may_round, for a value that is subtracted from another before exp. A correct kernel may fold a factor or a
 * log-sum into it, and rounds it in its arithmetic, but never stores it in a narrower type. */
static inline real may_round_exponent(real x) {
    const sec_noise_sizes *size = &sec_thread_noise.size;
    if (size->relative == 0) return x;

    return x + x * (real)(2 * size->near_one * sec_draw_noise());
}

/* Past this argument, a sigmoid or a tanh has under a thousandth of its greatest slope. */
enum { SATURATED_ARGUMENT = 9 };

static inline bool is_saturated_in_noisy_run(real z) {
    return sec_thread_noise.size.relative != 0 && fabs(z) > SATURATED_ARGUMENT;
}

/* If the rounding of its terms could cancel z, returns 0 or z at the toss of a coin. Otherwise returns z. */
static inline real zero_if_within_rounding(real z, real magnitude_of_terms) {
    const real worst_error = 2 * (real)sec_thread_noise.size.relative * magnitude_of_terms; /* both factors round */
    if (fabs(z) > worst_error) return z;

    const bool cancels = sec_draw_noise() > 0;
    return cancels ? 0 : z;
}

/* Marks a sum of products z that goes into a gate's sigmoid or tanh. If its terms are huge and cancel, a kernel's
 * rounding may land it where that function has a slope. Random moves would nearly always jump over that narrow range,
 * so noisy runs also put z at 0. tests/mixed_precision.t has two cases that fail without this.
 *
 * This is a macro so that the sum of the terms' magnitudes is computed only when needed. It evaluates z twice. */
#define may_round_gate_sum(z, magnitude_of_terms)                                                                      \
    (is_saturated_in_noisy_run(z) ? zero_if_within_rounding(z, magnitude_of_terms) : (z))

#endif
