/* A result in fp8 is right if it is the rounding of a right value. Allowing it a whole rounding of noise, as a wider
 * type is allowed, would let pass an error of a tenth. */
#ifndef SEC_VERIFY_COMPARE_FP8_RESULT_H
#define SEC_VERIFY_COMPARE_FP8_RESULT_H

#include "core/dtype.h"

/* Returns the value nearest to `expected` of all those that round to `got`. Beyond the dtype's range a kernel may
 * saturate, or give what the dtype has for an overflow. */
double sec_before_rounding(double got, double expected, secant_dtype dtype);

/* Returns the least relative error that is sure to change the rounding of an element. */
double sec_fp8_resolution(secant_dtype dtype);

#endif
