/* Gathers statistics. Each block of values takes the fastest path that is accurate for it: a vectorised loop over
 * floats, a vectorised loop over doubles, or one value at a time in long double. */
#include "verify/compare/stats.h"

#include "core/simd.h"
#include "core/status.h"

#include <float.h>
#include <math.h>

/* The values that are converted at a time, in a buffer on the stack. */
enum { BLOCK_SIZE = 8192 };

enum { BYTE_VALUES = 256 };

/* Between these magnitudes a double holds the squares of a block's deviations, and their sum, with room to spare. */
static const double MIN_SQUARABLE = 1e-140;
static const double MAX_SQUARABLE = 1e140;

static const void *element_at(const void *values, secant_dtype dtype, int64_t index) {
    return (const char *)values + index * sec_dtype(dtype)->size;
}

long double sec_exact_value(const void *values, secant_dtype dtype, int64_t index) {
    if (dtype == SECANT_I64) return (long double)((const int64_t *)values)[index];
    if (dtype == SEC_U64) return (long double)((const uint64_t *)values)[index];
    if (dtype == SEC_WIDE) return ((const long double *)values)[index];

    double value;
    sec_to_double(&value, element_at(values, dtype, index), dtype, 1);
    return value;
}

/* Returns |real + i imaginary|. It is NaN if either part is, and else infinite only if either part is. */
static double complex_magnitude(double real, double imaginary) {
    if (isnan(real) || isnan(imaginary)) return NAN;
    if (isinf(real) || isinf(imaginary)) return INFINITY;
    return fmin(hypot(real, imaginary), DBL_MAX);
}

/* Converts values to doubles, and complex numbers to their magnitudes. */
static void convert_to_doubles(double *doubles, const void *values, secant_dtype dtype, int64_t count) {
    if (sec_parts(dtype) == 1) {
        sec_to_double(doubles, values, dtype, count);
        return;
    }

    for (int64_t i = 0; i < count; i++) {
        double parts[2];
        sec_to_double(parts, element_at(values, dtype, i), sec_part_of(dtype), 2);
        doubles[i] = complex_magnitude(parts[0], parts[1]);
    }
}

/* Adds the finite values of `part` to `total`, by Chan's rule for the variance of two samples together. */
static void merge(sec_stats *total, const sec_stats *part) {
    if (part->finite == 0) return;

    const bool is_first_part = total->finite == 0;
    total->min = is_first_part ? part->min : SEC_MIN(total->min, part->min);
    total->max = is_first_part ? part->max : SEC_MAX(total->max, part->max);

    const long double delta = part->mean - total->mean;
    const long double part_weight = (long double)part->finite / (long double)(total->finite + part->finite);
    total->squared_deviations += part->squared_deviations + delta * delta * part_weight * (long double)total->finite;
    total->mean += delta * part_weight;

    total->finite += part->finite;
    total->zeros += part->zeros;
}

void sec_stats_merge(sec_stats *total, const sec_stats *part) {
    merge(total, part);
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) total->nonfinite[kind] += part->nonfinite[kind];
}

/* Computes the statistics of doubles in two passes. `count` is a positive multiple of SEC_LANES. Returns false if a
 * value is not finite, or if the values are too large or too small to be squared. */
SEC_CLONED static bool stats_of_doubles(const double *x, int64_t count, sec_stats *stats) {
    double lane_min[SEC_LANES];
    double lane_max[SEC_LANES];
    double lane_sum[SEC_LANES] = {0};
    double lane_zeros[SEC_LANES] = {0};
    for (int lane = 0; lane < SEC_LANES; lane++) {
        lane_min[lane] = x[lane];
        lane_max[lane] = x[lane];
    }

    for (int64_t i = 0; i < count; i += SEC_LANES) {
#pragma omp simd
        for (int lane = 0; lane < SEC_LANES; lane++) {
            const double value = x[i + lane];
            lane_min[lane] = SEC_MIN(value, lane_min[lane]);
            lane_max[lane] = SEC_MAX(value, lane_max[lane]);
            lane_sum[lane] += value;
            lane_zeros[lane] += value == 0 ? 1 : 0;
        }
    }

    double min = lane_min[0];
    double max = lane_max[0];
    double sum = lane_sum[0];
    double zeros = lane_zeros[0];
    for (int lane = 1; lane < SEC_LANES; lane++) {
        min = SEC_MIN(min, lane_min[lane]);
        max = SEC_MAX(max, lane_max[lane]);
        sum += lane_sum[lane];
        zeros += lane_zeros[lane];
    }

    const double magnitude = SEC_MAX(-min, max);
    const bool is_too_small = magnitude > 0 && magnitude < MIN_SQUARABLE;
    if (!isfinite(sum) || magnitude > MAX_SQUARABLE || is_too_small) return false;

    /* The mean of equal values is exactly that value, whatever the rounding of their sum. */
    const double mean = min == max ? min : sum / (double)count;
    double lane_squares[SEC_LANES] = {0};
    for (int64_t i = 0; i < count; i += SEC_LANES) {
#pragma omp simd
        for (int lane = 0; lane < SEC_LANES; lane++) {
            const double deviation = x[i + lane] - mean;
            lane_squares[lane] += deviation * deviation;
        }
    }

    double squares = lane_squares[0];
    for (int lane = 1; lane < SEC_LANES; lane++) squares += lane_squares[lane];

    *stats = (sec_stats){
        .finite = count,
        .zeros = (int64_t)zeros,
        .min = min,
        .max = max,
        .mean = mean,
        .squared_deviations = squares,
    };
    return true;
}

/* Computes the statistics of floats in one pass. `count` is even. Returns false if a value is not finite.
 *
 * The sums are of offsets from one of the values, so that little of them cancels. The front half and the back half of
 * the values have sums of their own, since each addition to a sum has to wait for the one before it. */
SEC_CLONED static bool stats_of_floats(const float *values, int64_t count, sec_stats *stats) {
    const float *front = values;
    const float *back = values + count / 2;
    const double origin = values[0];

    double front_sum = 0;
    double back_sum = 0;
    double front_squares = 0;
    double back_squares = 0;
    float min = values[0];
    float max = values[0];
    int32_t zeros = 0;
#pragma omp simd simdlen(16) reduction(+ : front_sum, back_sum, front_squares, back_squares, zeros)                    \
    reduction(min : min) reduction(max : max)
    for (int64_t i = 0; i < count / 2; i++) {
        const double front_offset = front[i] - origin;
        const double back_offset = back[i] - origin;
        const float smaller = SEC_MIN(front[i], back[i]);
        const float larger = SEC_MAX(front[i], back[i]);

        min = SEC_MIN(smaller, min);
        max = SEC_MAX(larger, max);
        zeros += (front[i] == 0) + (back[i] == 0);
        front_sum += front_offset;
        back_sum += back_offset;
        front_squares += front_offset * front_offset;
        back_squares += back_offset * back_offset;
    }

    const double sum = front_sum + back_sum;
    const double mean_offset = sum / (double)count;
    const double squared_deviations = front_squares + back_squares - mean_offset * sum;
    *stats = (sec_stats){
        .finite = count,
        .zeros = zeros,
        .min = min,
        .max = max,
        .mean = origin + mean_offset,
        .squared_deviations = SEC_MAX(squared_deviations, 0),
    };
    return isfinite(sum);
}

static void add_finite_value(sec_stats *stats, long double value) {
    merge(stats, &(sec_stats){.finite = 1, .zeros = value == 0, .min = value, .max = value, .mean = value});
}

static void add_finite_doubles(sec_stats *stats, const double *values, int64_t count) {
    const int64_t whole_vectors_count = count - count % SEC_LANES;
    int64_t added = 0;

    sec_stats part;
    if (whole_vectors_count > 0 && stats_of_doubles(values, whole_vectors_count, &part)) {
        merge(stats, &part);
        added = whole_vectors_count;
    }
    for (int64_t i = added; i < count; i++) add_finite_value(stats, values[i]);
}

/* Adds a block if it is of f32, f16 or bf16, of even length and all finite. Returns whether it did. */
static bool try_add_floats(sec_stats *stats, const void *block, secant_dtype dtype, int64_t count) {
    if (count % 2 != 0) return false;

    _Alignas(64) float buffer[BLOCK_SIZE];
    const float *floats = sec_as_floats(buffer, block, dtype, count);
    sec_stats part;
    if (!floats || !stats_of_floats(floats, count, &part)) return false;

    merge(stats, &part);
    return true;
}

static bool is_64_bit_integer(secant_dtype dtype) {
    return dtype == SECANT_I64 || dtype == SEC_U64;
}

/* Adds a block that was converted from `dtype`, if the vectorised loop can take all of it. Returns whether it did. */
static bool try_add_doubles(sec_stats *stats, const double *doubles, secant_dtype dtype, int64_t count) {
    sec_stats part;
    if (count % SEC_LANES != 0 || !stats_of_doubles(doubles, count, &part)) return false;

    const bool may_be_rounded = is_64_bit_integer(dtype) && SEC_MAX(-part.min, part.max) >= SEC_EXACT_INTEGER_LIMIT;
    if (may_be_rounded) return false;

    merge(stats, &part);
    return true;
}

static sec_nonfinite_kind kind_of_nonfinite(double value) {
    if (isnan(value)) return SEC_NAN;
    return value > 0 ? SEC_POSINF : SEC_NEGINF;
}

/* Adds the `count` values from values[start] on, which are at most a block. */
static void add_block(sec_stats *stats, const void *values, secant_dtype dtype, int64_t start, int64_t count,
                      int64_t first_nonfinite[SEC_NONFINITE_KINDS]) {
    const void *block = element_at(values, dtype, start);
    if (try_add_floats(stats, block, dtype, count)) return;

    double doubles[BLOCK_SIZE];
    convert_to_doubles(doubles, block, dtype, count);
    if (try_add_doubles(stats, doubles, dtype, count)) return;

    /* Takes out the values that are not finite or need a long double, and moves the others to the front. */
    const bool is_wider_than_double = is_64_bit_integer(dtype) || dtype == SEC_WIDE;
    int64_t remaining = 0;
    for (int64_t i = 0; i < count; i++) {
        if (is_wider_than_double && isfinite(sec_exact_value(block, dtype, i))) {
            add_finite_value(stats, sec_exact_value(block, dtype, i));
        } else if (isfinite(doubles[i])) {
            doubles[remaining] = doubles[i];
            remaining++;
        } else {
            const sec_nonfinite_kind kind = kind_of_nonfinite(doubles[i]);
            stats->nonfinite[kind]++;
            if (first_nonfinite[kind] < 0) first_nonfinite[kind] = start + i;
        }
    }
    add_finite_doubles(stats, doubles, remaining);
}

/* Counts how often each byte occurs. Several tables take turns, since an addition to a count has to wait for the one
 * before it. */
static void count_bytes(const uint8_t *bytes, int64_t count, int64_t occurrences[BYTE_VALUES]) {
    enum { TABLES = 8 };

    uint32_t table[TABLES][BYTE_VALUES + 1] = {{0}};

    const int64_t whole = count - count % TABLES;
    for (int64_t i = 0; i < whole; i += TABLES) {
#pragma GCC unroll 8
        for (int t = 0; t < TABLES; t++) table[t][bytes[i + t]]++;
    }
    for (int64_t i = whole; i < count; i++) table[0][bytes[i]]++;

    for (int byte = 0; byte < BYTE_VALUES; byte++)
        for (int t = 0; t < TABLES; t++) occurrences[byte] += table[t][byte];
}

/* Adds elements of one byte, by how often each of their 256 values occurs. */
static void add_bytes(sec_stats *stats, const uint8_t *bytes, secant_dtype dtype, int64_t count,
                      int64_t first_nonfinite[SEC_NONFINITE_KINDS]) {
    int64_t occurrences[BYTE_VALUES] = {0};
    count_bytes(bytes, count, occurrences);

    for (int byte = 0; byte < BYTE_VALUES; byte++) {
        const int64_t times = occurrences[byte];
        if (times == 0) continue;

        const double value = (double)sec_exact_value(&(uint8_t){(uint8_t)byte}, dtype, 0);
        if (isfinite(value)) {
            merge(stats,
                  &(sec_stats){
                      .finite = times, .zeros = value == 0 ? times : 0, .min = value, .max = value, .mean = value});
            continue;
        }

        const sec_nonfinite_kind kind = kind_of_nonfinite(value);
        const int64_t first = (const uint8_t *)memchr(bytes, byte, (size_t)count) - bytes;
        stats->nonfinite[kind] += times;
        if (first_nonfinite[kind] < 0 || first < first_nonfinite[kind]) first_nonfinite[kind] = first;
    }
}

void sec_stats_add(sec_stats *stats, const void *values, secant_dtype dtype, int64_t count,
                   int64_t first_nonfinite[SEC_NONFINITE_KINDS]) {
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) first_nonfinite[kind] = -1;

    if (sec_dtype(dtype)->size == 1 && count >= BLOCK_SIZE && count <= UINT32_MAX) {
        add_bytes(stats, values, dtype, count, first_nonfinite);
        return;
    }

    for (int64_t start = 0; start < count; start += BLOCK_SIZE)
        add_block(stats, values, dtype, start, SEC_MIN(BLOCK_SIZE, count - start), first_nonfinite);
}

double sec_stats_std(const sec_stats *stats) {
    return (double)sqrtl(stats->squared_deviations / (long double)stats->finite);
}

/* Returns the bin at a position that is measured in bins. The outermost bins also take what lies beyond them. */
static int bin_at(double position, int bin_count) {
    if (position >= bin_count) return bin_count - 1;
    return position > 0 ? (int)position : 0;
}

void sec_stats_add_to_histogram(const sec_stats *stats, const void *values, secant_dtype dtype, int64_t count,
                                int bin_count, double *histogram) {
    /* Values are halved before the minimum is taken off, so that the difference cannot overflow. */
    const double min = (double)stats->min;
    const double bins_per_half = stats->min < stats->max ? (double)(2 * bin_count / (stats->max - stats->min)) : 0;

    for (int64_t start = 0; start < count; start += BLOCK_SIZE) {
        const int64_t length = SEC_MIN(BLOCK_SIZE, count - start);
        double doubles[BLOCK_SIZE];
        convert_to_doubles(doubles, element_at(values, dtype, start), dtype, length);

        for (int64_t i = 0; i < length; i++) {
            if (!isfinite(doubles[i])) continue;

            const double position = (doubles[i] / 2 - min / 2) * bins_per_half;
            histogram[bin_at(position, bin_count)]++;
        }
    }
}
