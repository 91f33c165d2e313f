/* A declared precision is what an author states about a kernel that is less exact than its dtypes, by design. */
#ifndef SEC_VERIFY_COMPARE_DECLARED_PRECISION_H
#define SEC_VERIFY_COMPARE_DECLARED_PRECISION_H

#include "verify/compare/precision.h"

/* It is plain data, and all zero if nothing is declared. At most one of `arithmetic` and `accuracy` is set. */
typedef struct {
    char name[16];            /* as a verdict repeats it: "bf16", or "1e-6" */
    sec_precision arithmetic; /* the narrowest that the kernel uses inside */
    double accuracy;          /* the relative error of its method, as with a table or an iteration */
} sec_declared_precision;

/* The types that can be declared, from the finest to the coarsest. The list ends with a row that has no name. */
extern const sec_declared_precision sec_declarable_types[];

static inline bool sec_is_declared(const sec_declared_precision *declared) {
    return declared->name[0] != '\0';
}

/* Reads the name of a type, or a relative accuracy. NULL and "" declare nothing. */
int sec_parse_declared_precision(const char *text, sec_declared_precision *declared);

sec_declared_precision sec_declared_accuracy(double accuracy);

/* Returns the precision to which a kernel rounds one of its tensors: the coarsest of the tensor's dtype, the kernel's
 * arithmetic, and the type that is declared. A tensor in fp8 has the kernel's precision, since its own rounding is
 * known exactly (fp8_result.h). */
sec_precision sec_rounding_precision(secant_dtype kernel_dtype, secant_dtype dtype,
                                     const sec_declared_precision *declared);

/* Returns the same, or the declared accuracy if that is coarser. It is for checks that do not tell the two apart. */
sec_precision sec_tensor_precision(secant_dtype kernel_dtype, secant_dtype dtype,
                                   const sec_declared_precision *declared);

#endif
