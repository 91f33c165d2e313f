/* What comes before the code of a reference in a plug-in in C. */

/* secant new: begin copy */
#include <secant/kernel.h>
#include <stdbool.h>
#include <tgmath.h> /* makes exp, sqrt and the like follow the type of their argument */
/* secant new: end copy */

/* secant new: begin copy if I is used */
#undef I /* the imaginary unit of <tgmath.h>; here it is the input width */
/* secant new: end copy */

/* secant new: begin copy */
/* The type of the tensors' elements. It must match the descriptor's dtype. */
typedef float real;
/* secant new: end copy */

/* secant new: begin copy if quantised is used */
#include <secant/half.h>

/* The type of a and b. For int8, restate the signature in the descriptor, with :i8 in place of :f8e4m3. */
typedef uint8_t quantised;

static real dequantise(quantised x) {
    return secant_from_f8e4m3(x);
}

/* secant new: end copy */
