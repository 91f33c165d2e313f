#include "emu/isa/fast.h"

#include "core/simd.h"
#include "emu/isa/words.h"

#include <math.h>
#include <secant/half.h>

/* Defines a function from an expression in the sources a, b and c, which are converted by `from`. */
#define ROW_FUNCTION(name, type, from, expression)                                                                     \
    SEC_CLONED static void name(uint64_t *d, const uint64_t *as, const uint64_t *bs, const uint64_t *cs) {             \
        _Pragma("omp simd") for (int lane = 0; lane < EMU_LANES; lane++) {                                             \
            __attribute__((unused)) const type a = from(as[lane]);                                                     \
            __attribute__((unused)) const type b = from(bs[lane]);                                                     \
            __attribute__((unused)) const type c = from(cs[lane]);                                                     \
            d[lane] = (uint64_t)(expression);                                                                          \
        }                                                                                                              \
    }

/* A 32-bit integer is widened, so that each loop works on lanes of one size. */
#define ON_BITS(name, expression) ROW_FUNCTION(name, uint64_t, (uint64_t), expression)
#define ON_S64(name, expression) ROW_FUNCTION(name, int64_t, (int64_t), expression)
#define ON_U32(name, expression) ROW_FUNCTION(name, uint64_t, (uint32_t), expression)
#define ON_S32(name, expression) ROW_FUNCTION(name, int64_t, (int32_t), expression)
#define ON_F32(name, expression) ROW_FUNCTION(name, float, emu_f32, expression)
#define ON_F64(name, expression) ROW_FUNCTION(name, double, emu_f64, expression)

#define COMPARISONS(ON_TYPE, type)                                                                                     \
    ON_TYPE(eq_##type, a == b)                                                                                         \
    ON_TYPE(ne_##type, a != b)                                                                                         \
    ON_TYPE(lt_##type, a < b)                                                                                          \
    ON_TYPE(le_##type, a <= b)                                                                                         \
    ON_TYPE(gt_##type, a > b)                                                                                          \
    ON_TYPE(ge_##type, a >= b)

static inline uint64_t shift_left(uint64_t value, uint64_t amount) {
    return (uint32_t)amount < 64 ? value << (amount % 64) : 0;
}

static inline uint64_t shift_right(uint64_t value, uint64_t amount) {
    return (uint32_t)amount < 64 ? value >> (amount % 64) : 0;
}

static inline int64_t shift_right_signed(int64_t value, int64_t amount) {
    return value >> SEC_MIN((uint64_t)(uint32_t)amount, 63);
}

/* Equal numbers differ at most in the sign of a zero. */
static inline uint64_t least_f32(float a, float b) {
    if (a == b) return secant_bits_of_(a) | secant_bits_of_(b);
    return emu_f32_bits(a < b || b != b ? a : b);
}

static inline uint64_t greatest_f32(float a, float b) {
    if (a == b) return secant_bits_of_(a) & secant_bits_of_(b);
    return emu_f32_bits(a > b || b != b ? a : b);
}

static inline float with_one_nan(float x) {
    return emu_f32(emu_f32_bits(x));
}

/* clang-format off */
ON_BITS(copy, a)
ON_BITS(choose, c & 1 ? a : b)
ON_BITS(add, a + b)
ON_BITS(subtract, a - b)
ON_BITS(negate, 0 - a)
ON_BITS(multiply, (a * b))
ON_BITS(multiply_add, (a * b) + c)
ON_BITS(both, (a & b))
ON_BITS(either, a | b)
ON_BITS(differ, a ^ b)
ON_BITS(invert, ~a)
ON_BITS(left, shift_left(a, b))
ON_BITS(right_u64, shift_right(a, b))
ON_BITS(low_16, (uint16_t)a)
ON_BITS(multiply_add_u32, (uint64_t)(uint32_t)a * (uint32_t)b + c)
ON_BITS(multiply_add_s32, (uint64_t)((int64_t)(int32_t)a * (int32_t)b) + c)
ON_BITS(from_f16, emu_f32_bits(secant_from_f16((uint16_t)a)))
ON_BITS(from_bf16, emu_f32_bits(secant_from_bf16((uint16_t)a)))
ON_S64(right_s64, shift_right_signed(a, b))

ON_U32(widen_u32, a)
ON_U32(multiply_u32, (a * b))
ON_U32(right_u32, shift_right(a, b))
ON_U32(min_u32, SEC_MIN(a, b))
ON_U32(max_u32, SEC_MAX(a, b))
ON_S32(widen_s32, a)
ON_S32(multiply_s32, (a * b))
ON_S32(right_s32, shift_right_signed(a, b))
ON_S32(min_s32, SEC_MIN(a, b))
ON_S32(max_s32, SEC_MAX(a, b))
ON_S32(from_s32, emu_f32_bits((float)(int32_t)a))

ON_F32(add_f32, emu_f32_bits(a + b))
ON_F32(subtract_f32, emu_f32_bits(a - b))
ON_F32(multiply_f32, emu_f32_bits(a * b))
ON_F32(divide_f32, emu_f32_bits(a / b))
ON_F32(fused_f32, emu_f32_bits(fmaf(a, b, c)))
ON_F32(negate_f32, emu_f32_bits(-a))
ON_F32(abs_f32, emu_f32_bits(fabsf(a)))
ON_F32(min_f32, least_f32(a, b))
ON_F32(max_f32, greatest_f32(a, b))
ON_F32(saturate_f32, emu_f32_bits(a > 0 ? SEC_MIN(a, 1.0F) : 0))
ON_F32(to_f16, secant_to_f16(with_one_nan(a)))
ON_F32(to_bf16, secant_to_bf16(with_one_nan(a)))
ON_F32(to_f64, emu_f64_bits(a))
ON_F32(ltu_f32, !(a >= b))
ON_F32(leu_f32, !(a > b))
ON_F32(gtu_f32, !(a <= b))
ON_F32(geu_f32, !(a < b))

ON_F64(add_f64, emu_f64_bits(a + b))
ON_F64(subtract_f64, emu_f64_bits(a - b))
ON_F64(multiply_f64, emu_f64_bits(a * b))
ON_F64(divide_f64, emu_f64_bits(a / b))
ON_F64(fused_f64, emu_f64_bits(fma(a, b, c)))
ON_F64(to_f32, emu_f32_bits((float)a))

COMPARISONS(ON_S32, s32)
COMPARISONS(ON_U32, u32)
COMPARISONS(ON_S64, s64)
COMPARISONS(ON_BITS, u64)
COMPARISONS(ON_F32, f32)
/* clang-format on */

#define ORDER_ROWS(type, words)                                                                                        \
    {"setp lt " #type, words, lt_##type}, {"setp le " #type, words, le_##type}, {"setp gt " #type, words, gt_##type},  \
    {                                                                                                                  \
        "setp ge " #type, words, ge_##type                                                                             \
    }

static const struct {
    const char *name;
    const char *words;
    emu_row_function function;
} forms[] = {
    {"mov", EMU_WORD_TYPES "pred ", copy},
    {"cvta global u64", "to ", copy},
    {"selp", EMU_WORD_TYPES, choose},
    {"add", EMU_INTEGER_TYPES, add},
    {"sub", EMU_INTEGER_TYPES, subtract},
    {"neg", EMU_INTEGER_TYPES, negate},
    {"mul lo", EMU_INTEGER_TYPES, multiply},
    {"mad lo", EMU_INTEGER_TYPES, multiply_add},
    {"mul wide u32", "", multiply_u32},
    {"mul wide s32", "", multiply_s32},
    {"mad wide u32", "", multiply_add_u32},
    {"mad wide s32", "", multiply_add_s32},
    {"min u32", "", min_u32},
    {"max u32", "", max_u32},
    {"min s32", "", min_s32},
    {"max s32", "", max_s32},

    {"and", EMU_BIT_TYPES "pred ", both},
    {"or", EMU_BIT_TYPES "pred ", either},
    {"xor", EMU_BIT_TYPES "pred ", differ},
    {"not", EMU_BIT_TYPES "pred ", invert},
    {"shl", EMU_BIT_TYPES, left},
    {"shr", "b32 u32 ", right_u32},
    {"shr", "b64 u64 ", right_u64},
    {"shr s32", "", right_s32},
    {"shr s64", "", right_s64},

    {"add f32", EMU_ROUNDINGS "ftz ", add_f32},
    {"sub f32", EMU_ROUNDINGS "ftz ", subtract_f32},
    {"mul f32", EMU_ROUNDINGS "ftz ", multiply_f32},
    {"div f32", EMU_ROUNDINGS "ftz ", divide_f32},
    {"fma f32", EMU_ROUNDINGS "ftz ", fused_f32},
    {"neg f32", "ftz ", negate_f32},
    {"abs f32", "ftz ", abs_f32},
    {"min f32", "ftz ", min_f32},
    {"max f32", "ftz ", max_f32},
    {"add f64", EMU_ROUNDINGS, add_f64},
    {"sub f64", EMU_ROUNDINGS, subtract_f64},
    {"mul f64", EMU_ROUNDINGS, multiply_f64},
    {"div f64", EMU_ROUNDINGS, divide_f64},
    {"fma f64", EMU_ROUNDINGS, fused_f64},

    {"cvt s64 s32", "", widen_s32},
    {"cvt u64 u32", "", widen_u32},
    {"cvt u32 u64", "", widen_u32},
    {"cvt u32 u16", "", low_16},
    {"cvt u16 u32", "", low_16},
    {"cvt rn f32 s32", "", from_s32},
    {"cvt sat f32 f32", "ftz ", saturate_f32},
    {"cvt f32 f16", "", from_f16},
    {"cvt f32 bf16", "", from_bf16},
    {"cvt rn f16 f32", "", to_f16},
    {"cvt rn bf16 f32", "", to_bf16},
    {"cvt f64 f32", "", to_f64},
    {"cvt rn f32 f64", "", to_f32},

    {"setp eq", "b32 u32 ", eq_u32},
    {"setp ne", "b32 u32 ", ne_u32},
    {"setp eq s32", "", eq_s32},
    {"setp ne s32", "", ne_s32},
    {"setp eq", "b64 u64 ", eq_u64},
    {"setp ne", "b64 u64 ", ne_u64},
    {"setp eq s64", "", eq_s64},
    {"setp ne s64", "", ne_s64},
    {"setp eq f32", "ftz ", eq_f32},
    {"setp neu f32", "ftz ", ne_f32},
    {"setp ltu f32", "ftz ", ltu_f32},
    {"setp leu f32", "ftz ", leu_f32},
    {"setp gtu f32", "ftz ", gtu_f32},
    {"setp geu f32", "ftz ", geu_f32},
    ORDER_ROWS(s32, ""),
    ORDER_ROWS(u32, ""),
    ORDER_ROWS(s64, ""),
    ORDER_ROWS(u64, ""),
    ORDER_ROWS(f32, "ftz "),
};

static bool has_plain_operands(const emu_instruction *instruction) {
    for (int k = 0; k < instruction->operands; k++) {
        const emu_operand_kind kind = instruction->operand[k].kind;
        if ((kind != EMU_REGISTER && kind != EMU_CONSTANT) || instruction->value[k].is_negated) return false;
    }
    return true;
}

emu_row_function emu_fast_function(const emu_instruction *instruction) {
    if (!has_plain_operands(instruction)) return NULL;

    for (int k = 0; k < SEC_COUNT(forms); k++)
        if (emu_mnemonic_matches(instruction->mnemonic, forms[k].name, forms[k].words)) return forms[k].function;
    return NULL;
}
