#include "verify/compare/declared_precision.h"

#include "core/status.h"
#include "core/text.h"

#include <ctype.h>
#include <float.h>
#include <stdlib.h>

/* TF32 has the bits of f16 and the range of f32. An 8-bit type comes with a scale, so its range is not a limit. */
const sec_declared_precision sec_declarable_types[] = {
    {.name = "f32", .arithmetic = {.eps = FLT_EPSILON, .underflow = FLT_MIN, .kind = SEC_FULL_PRECISION}},
    {.name = "tf32", .arithmetic = {.eps = 0x1p-10, .kind = SEC_LOW_PRECISION, .truncates = true}},
    {.name = "f16", .arithmetic = {.eps = 0x1p-10, .underflow = 0x1p-24, .kind = SEC_LOW_PRECISION}},
    {.name = "bf16", .arithmetic = {.eps = 0x1p-7, .underflow = FLT_MIN, .kind = SEC_LOW_PRECISION}},
    {.name = "f8e4m3", .arithmetic = {.eps = 0x1p-3, .kind = SEC_LOW_PRECISION}},
    {.name = ""},
};

sec_declared_precision sec_declared_accuracy(double accuracy) {
    sec_declared_precision declared = {.accuracy = accuracy};
    SEC_PRINT(declared.name, "%g", accuracy);
    return declared;
}

int sec_parse_declared_precision(const char *text, sec_declared_precision *declared) {
    *declared = (sec_declared_precision){0};
    if (!text || !*text) return 0;

    for (const sec_declared_precision *type = sec_declarable_types; sec_is_declared(type); type++) {
        if (strcmp(type->name, text) != 0) continue;
        *declared = *type;
        return 0;
    }

    char *end;
    const double accuracy = strtod(text, &end);
    const bool is_fraction = *end == '\0' && !isspace((unsigned char)*text) && accuracy > 0 && accuracy < 1;
    if (!is_fraction)
        return SEC_FAIL("the precision must be f32, tf32, f16, bf16, f8e4m3, or a relative accuracy between 0 and 1 "
                        "such as 1e-6, not \"%s\"",
                        text);

    *declared = sec_declared_accuracy(accuracy);
    if (strlen(text) < sizeof declared->name) SEC_PRINT(declared->name, "%s", text);
    return 0;
}

sec_precision sec_rounding_precision(secant_dtype kernel_dtype, secant_dtype dtype,
                                     const sec_declared_precision *declared) {
    const sec_precision arithmetic = sec_storage_precision(sec_compute_dtype(kernel_dtype));
    const sec_precision stored = sec_storage_precision(sec_is_fp8(dtype) ? kernel_dtype : dtype);
    const sec_precision undeclared = sec_coarser_precision(stored, arithmetic);
    return sec_coarser_precision(undeclared, declared->arithmetic);
}

sec_precision sec_tensor_precision(secant_dtype kernel_dtype, secant_dtype dtype,
                                   const sec_declared_precision *declared) {
    const bool is_low = declared->accuracy >= sec_storage_precision(SECANT_F16).eps;
    const sec_precision of_method = {.eps = declared->accuracy,
                                     .kind = is_low ? SEC_LOW_PRECISION : SEC_FULL_PRECISION};
    return sec_coarser_precision(sec_rounding_precision(kernel_dtype, dtype, declared), of_method);
}
