/* Each value is computed in float, in the order in which ggml does, so that it has the same bits. */
#include "store/gguf/blocks.h"

#include "core/simd.h"
#include "core/status.h"

#include <math.h>
#include <secant/half.h>

/* The older types have 32 elements in a block. The K types have 256, in groups of 16 or 32 with scales of their own. */
enum { SMALL = 32, HALF_SMALL = SMALL / 2, LARGE = SEC_GGUF_LARGEST_BLOCK };

static const float NON_LINEAR_VALUES[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
static const float TWICE_FP4_VALUES[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static inline float half_at(const unsigned char *bytes) {
    return secant_from_f16((uint16_t)(bytes[0] | bytes[1] << 8));
}

static inline int bits_at(unsigned byte, int shift, int count) {
    return (int)(byte >> shift & ((1U << count) - 1));
}

/* Of 32 numbers in 16 bytes, the first 16 are the lower halves. Their fifth bits are a word of their own. */
static inline void unpack_small(const unsigned char *nibbles, const unsigned char *fifth_bits, int *numbers) {
    uint32_t word = 0;
    if (fifth_bits) memcpy(&word, fifth_bits, sizeof word);

    for (int i = 0; i < HALF_SMALL; i++) {
        numbers[i] = nibbles[i] & 0xf;
        numbers[i + HALF_SMALL] = nibbles[i] >> 4;
    }
    for (int i = 0; i < SMALL; i++) numbers[i] |= (int)(word >> i & 1) << 4;
}

static inline void scale_around(const int *numbers, float scale, int zero, float *values) {
    for (int i = 0; i < SMALL; i++) values[i] = scale * (float)(numbers[i] - zero);
}

static inline void scale_from(const int *numbers, float scale, float least, float *values) {
    for (int i = 0; i < SMALL; i++) values[i] = scale * (float)numbers[i] + least;
}

static void look_up(const unsigned char *nibbles, const float *table, float scale, float *values) {
    int numbers[SMALL];
    unpack_small(nibbles, NULL, numbers);
    for (int i = 0; i < SMALL; i++) values[i] = scale * table[numbers[i]];
}

SEC_CLONED static void decode_q4_0(const unsigned char *block, float *values) {
    int numbers[SMALL];
    unpack_small(block + 2, NULL, numbers);
    scale_around(numbers, half_at(block), 8, values);
}

SEC_CLONED static void decode_q4_1(const unsigned char *block, float *values) {
    int numbers[SMALL];
    unpack_small(block + 4, NULL, numbers);
    scale_from(numbers, half_at(block), half_at(block + 2), values);
}

SEC_CLONED static void decode_q5_0(const unsigned char *block, float *values) {
    int numbers[SMALL];
    unpack_small(block + 6, block + 2, numbers);
    scale_around(numbers, half_at(block), 16, values);
}

SEC_CLONED static void decode_q5_1(const unsigned char *block, float *values) {
    int numbers[SMALL];
    unpack_small(block + 8, block + 4, numbers);
    scale_from(numbers, half_at(block), half_at(block + 2), values);
}

SEC_CLONED static void decode_q8_0(const unsigned char *block, float *values) {
    const float scale = half_at(block);
#pragma omp simd
    for (int i = 0; i < SMALL; i++) values[i] = scale * (float)(int8_t)block[2 + i];
}

static void decode_iq4_nl(const unsigned char *block, float *values) {
    look_up(block + 2, NON_LINEAR_VALUES, half_at(block), values);
}

static void decode_mxfp4(const unsigned char *block, float *values) {
    look_up(block + 1, TWICE_FP4_VALUES, ldexpf(1, block[0] - 128), values);
}

/* Returns number i of 256 that have two bits each. A run of 32 bytes holds 128 of them, from its lowest bits up. */
static inline int two_bits_of(const unsigned char *bytes, int i) {
    return bits_at(bytes[i / 128 * 32 + i % 32], i % 128 / 32 * 2, 2);
}

static void decode_q2_k(const unsigned char *block, float *values) {
    const unsigned char *scales = block;
    const unsigned char *numbers = block + 16;
    const float scale = half_at(block + 80);
    const float scale_of_least = half_at(block + 82);

    for (int group = 0; group < 16; group++) {
        const float step = scale * (float)(scales[group] & 0xf);
        const float below_zero = scale_of_least * (float)(scales[group] >> 4);
        for (int i = 16 * group; i < 16 * (group + 1); i++)
            values[i] = step * (float)two_bits_of(numbers, i) - below_zero;
    }
}

static void decode_q3_k(const unsigned char *block, float *values) {
    const unsigned char *third_bits = block;
    const unsigned char *numbers = block + 32;
    const unsigned char *scales = block + 96;
    const float scale = half_at(block + 108);

    for (int group = 0; group < 16; group++) {
        const int low = bits_at(scales[group % 8], group / 8 * 4, 4);
        const int high = bits_at(scales[8 + group % 4], group / 4 * 2, 2);
        const float step = scale * (float)((low | high << 4) - 32);

        for (int i = 16 * group; i < 16 * (group + 1); i++)
            values[i] = step * (float)((two_bits_of(numbers, i) | bits_at(third_bits[i % 32], i / 32, 1) << 2) - 4);
    }
}

/* Returns one of 16 numbers of six bits in 12 bytes: a group's scale, or with `which` 1 its least value. */
static inline int six_bits_of(const unsigned char *bytes, int group, int which) {
    if (group < 4) return bytes[group + 4 * which] & 0x3f;
    return bits_at(bytes[group + 4], 4 * which, 4) | (bytes[group - 4 + 4 * which] >> 6) << 4;
}

static inline void decode_with_six_bit_scales(const unsigned char *block, const unsigned char *nibbles,
                                              const unsigned char *fifth_bits, float *values) {
    for (int group = 0; group < 8; group++) {
        const float step = half_at(block) * (float)six_bits_of(block + 4, group, 0);
        const float below_zero = half_at(block + 2) * (float)six_bits_of(block + 4, group, 1);

#pragma omp simd
        for (int i = 0; i < SMALL; i++) {
            const int low = bits_at(nibbles[group / 2 * SMALL + i], group % 2 * 4, 4);
            const int high = fifth_bits ? bits_at(fifth_bits[i], group, 1) : 0;
            values[group * SMALL + i] = step * (float)(low | high << 4) - below_zero;
        }
    }
}

SEC_CLONED static void decode_q4_k(const unsigned char *block, float *values) {
    decode_with_six_bit_scales(block, block + 16, NULL, values);
}

SEC_CLONED static void decode_q5_k(const unsigned char *block, float *values) {
    decode_with_six_bit_scales(block, block + 48, block + 16, values);
}

static void decode_q6_k(const unsigned char *block, float *values) {
    const unsigned char *nibbles = block;
    const unsigned char *high_bits = block + 128;
    const unsigned char *scales = block + 192;
    const float scale = half_at(block + 208);

    for (int i = 0; i < LARGE; i++) {
        const int low = bits_at(nibbles[i / 128 * 64 + i % 64], i % 128 / 64 * 4, 4);
        const float step = scale * (float)(int8_t)scales[i / 16];
        values[i] = step * (float)((low | two_bits_of(high_bits, i) << 4) - 32);
    }
}

static void decode_q8_k(const unsigned char *block, float *values) {
    float scale;
    memcpy(&scale, block, sizeof scale);
    for (int i = 0; i < LARGE; i++) values[i] = scale * (float)(int8_t)block[4 + i];
}

static void decode_iq4_xs(const unsigned char *block, float *values) {
    const unsigned high_bits = (unsigned)(block[2] | block[3] << 8);
    for (int64_t group = 0; group < 8; group++) {
        const int low = bits_at(block[4 + group / 2], (int)group % 2 * 4, 4);
        const float step = half_at(block) * (float)((low | bits_at(high_bits, 2 * (int)group, 2) << 4) - 32);
        look_up(block + 8 + group * HALF_SMALL, NON_LINEAR_VALUES, step, values + group * SMALL);
    }
}

static void decode_tq2_0(const unsigned char *block, float *values) {
    const float scale = half_at(block + 64);
    for (int i = 0; i < LARGE; i++) values[i] = scale * (float)(two_bits_of(block, i) - 1);
}

static const sec_gguf_type types[] = {
    [0] = {NULL, SECANT_F32, 1, 4, NULL},
    [1] = {NULL, SECANT_F16, 1, 2, NULL},
    [24] = {NULL, SECANT_I8, 1, 1, NULL},
    [25] = {NULL, SEC_I16, 1, 2, NULL},
    [26] = {NULL, SECANT_I32, 1, 4, NULL},
    [27] = {NULL, SECANT_I64, 1, 8, NULL},
    [28] = {NULL, SECANT_F64, 1, 8, NULL},
    [30] = {NULL, SECANT_BF16, 1, 2, NULL},

    [2] = {"q4_0", SECANT_F32, SMALL, 18, decode_q4_0},
    [3] = {"q4_1", SECANT_F32, SMALL, 20, decode_q4_1},
    [6] = {"q5_0", SECANT_F32, SMALL, 22, decode_q5_0},
    [7] = {"q5_1", SECANT_F32, SMALL, 24, decode_q5_1},
    [8] = {"q8_0", SECANT_F32, SMALL, 34, decode_q8_0},
    [20] = {"iq4_nl", SECANT_F32, SMALL, 18, decode_iq4_nl},
    [39] = {"mxfp4", SECANT_F32, SMALL, 17, decode_mxfp4},

    [10] = {"q2_k", SECANT_F32, LARGE, 84, decode_q2_k},
    [11] = {"q3_k", SECANT_F32, LARGE, 110, decode_q3_k},
    [12] = {"q4_k", SECANT_F32, LARGE, 144, decode_q4_k},
    [13] = {"q5_k", SECANT_F32, LARGE, 176, decode_q5_k},
    [14] = {"q6_k", SECANT_F32, LARGE, 210, decode_q6_k},
    [15] = {"q8_k", SECANT_F32, LARGE, 292, decode_q8_k},
    [23] = {"iq4_xs", SECANT_F32, LARGE, 136, decode_iq4_xs},
    [35] = {"tq2_0", SECANT_F32, LARGE, 66, decode_tq2_0},

    /* Most of these need ggml's codebooks. */
    [9] = {.name = "q8_1"},
    [16] = {.name = "iq2_xxs"},
    [17] = {.name = "iq2_xs"},
    [18] = {.name = "iq3_xxs"},
    [19] = {.name = "iq1_s"},
    [21] = {.name = "iq3_s"},
    [22] = {.name = "iq2_s"},
    [29] = {.name = "iq1_m"},
    [34] = {.name = "tq1_0"},
    [40] = {.name = "nvfp4"},
};

const sec_gguf_type *sec_gguf_type_numbered(uint64_t number) {
    const bool is_known = number < SEC_COUNT(types) && (types[number].name || types[number].dtype);
    return is_known ? &types[number] : NULL;
}
