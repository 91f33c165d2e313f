#include "verify/compare/stats.h"

#include "core/simd.h"
#include "core/status.h"

#include <float.h>
#include <math.h>

enum { BLOCK = 8192 };

long double sec_exact_value(const void *values, secant_dtype dtype, int64_t index) {
    double value;
    if (dtype == SEC_I64) return (long double)((const int64_t *)values)[index];
    if (dtype == SEC_U64) return (long double)((const uint64_t *)values)[index];
    if (dtype == SEC_WIDE) return ((const long double *)values)[index];
    sec_to_double(&value, (const char *)values + index * sec_dtype(dtype)->size, dtype, 1);
    return value;
}

static void convert(double *to, const void *values, secant_dtype dtype, int64_t count) {
    if (sec_parts(dtype) == 1) return sec_to_double(to, values, dtype, count);
    for (int64_t i = 0; i < count; i++) {
        double part[2];
        sec_to_double(part, (const char *)values + i * sec_dtype(dtype)->size, sec_part_of(dtype), 2);
        to[i] = isnan(part[0]) || isnan(part[1])
                    ? NAN
                    : fmin(hypot(part[0], part[1]), fmax(DBL_MAX, fmax(fabs(part[0]), fabs(part[1]))));
    }
}

/* Chan's rule for the squares of two samples together. */
static void merge(sec_stats *all, const sec_stats *part) {
    if (!part->finite) return;
    const long double gap = part->mean - all->mean,
                      share = (long double)part->finite / (long double)(all->finite + part->finite);
    all->min = all->finite ? SEC_MIN(all->min, part->min) : part->min;
    all->max = all->finite ? SEC_MAX(all->max, part->max) : part->max;
    all->squares += part->squares + gap * gap * share * (long double)all->finite;
    all->mean += gap * share;
    all->finite += part->finite;
    all->zeros += part->zeros;
}

/* False if a value is not finite, or so far from 1 that doubles lose its square. `count` is a multiple of the lanes. */
SEC_CLONED static bool summarise(const double *x, int64_t count, sec_stats *part) {
    double low[SEC_LANES], high[SEC_LANES], sum[SEC_LANES] = {0}, squares[SEC_LANES] = {0}, zeros[SEC_LANES] = {0};
    for (int l = 0; l < SEC_LANES; l++) low[l] = high[l] = x[l];
    for (int64_t i = 0; i < count; i += SEC_LANES)
#pragma omp simd
        for (int l = 0; l < SEC_LANES; l++) {
            const double value = x[i + l];
            low[l] = SEC_MIN(value, low[l]);
            high[l] = SEC_MAX(value, high[l]);
            sum[l] += value;
            zeros[l] += value == 0 ? 1 : 0;
        }
    for (int l = 1; l < SEC_LANES; l++)
        low[0] = SEC_MIN(low[0], low[l]), high[0] = SEC_MAX(high[0], high[l]), sum[0] += sum[l], zeros[0] += zeros[l];
    const double mean = low[0] == high[0] ? low[0] : sum[0] / (double)count, size = SEC_MAX(-low[0], high[0]);
    if (!isfinite(sum[0]) || size > 1e140 || (size > 0 && size < 1e-140)) return false;
    for (int64_t i = 0; i < count; i += SEC_LANES)
#pragma omp simd
        for (int l = 0; l < SEC_LANES; l++) squares[l] += (x[i + l] - mean) * (x[i + l] - mean);
    for (int l = 1; l < SEC_LANES; l++) squares[0] += squares[l];
    *part = (sec_stats){.finite = count,
                        .zeros = (int64_t)zeros[0],
                        .min = low[0],
                        .max = high[0],
                        .mean = mean,
                        .squares = squares[0]};
    return true;
}

/* The same in one pass, for floats. The sums are of distances from one of the values, so little of them cancels. The
 * two halves go side by side, since each sum waits for the one before it. */
SEC_CLONED static bool summarise_floats(const float *x, int64_t count, sec_stats *part) {
    const double origin = x[0];
    const float *y = x + count / 2;
    double sum = 0, other_sum = 0, squares = 0, other_squares = 0;
    float low = x[0], high = x[0];
    int32_t zeros = 0;
#pragma omp simd simdlen(16) reduction(+ : sum, other_sum, squares, other_squares, zeros) reduction(min : low) reduction(max : high)
    for (int64_t i = 0; i < count / 2; i++) {
        const double distance = x[i] - origin, other = y[i] - origin;
        const float less = SEC_MIN(x[i], y[i]), more = SEC_MAX(x[i], y[i]);
        low = SEC_MIN(less, low);
        high = SEC_MAX(more, high);
        zeros += (x[i] == 0) + (y[i] == 0);
        sum += distance, other_sum += other;
        squares += distance * distance, other_squares += other * other;
    }
    const double total = sum + other_sum, shift = total / (double)count;
    *part = (sec_stats){count,
                        zeros,
                        .min = low,
                        .max = high,
                        .mean = origin + shift,
                        .squares = SEC_MAX(squares + other_squares - shift * total, 0)};
    return isfinite(total);
}

static void add_one(sec_stats *stats, long double x) {
    merge(stats, &(sec_stats){.finite = 1, .zeros = x == 0, .min = x, .max = x, .mean = x});
}

static void add_finite(sec_stats *stats, const double *x, int64_t count) {
    sec_stats part;
    int64_t done = count / SEC_LANES * SEC_LANES;
    if (done && summarise(x, done, &part))
        merge(stats, &part);
    else
        done = 0;
    for (; done < count; done++) add_one(stats, x[done]);
}

void sec_stats_add(sec_stats *stats, const void *values, secant_dtype dtype, int64_t count,
                   int64_t first[SEC_NONFINITE_KINDS]) {
    double x[BLOCK];
    _Alignas(64) float room[BLOCK];
    sec_stats part;
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) first[kind] = -1;
    for (int64_t start = 0; start < count; start += BLOCK) {
        const int64_t length = SEC_MIN(BLOCK, count - start);
        const bool is_wide = dtype == SEC_I64 || dtype == SEC_U64;
        int64_t kept = 0;
        const char *block = (const char *)values + start * sec_dtype(dtype)->size;
        const float *floats = length % 2 ? NULL : sec_as_floats(room, block, dtype, length);
        if (floats && summarise_floats(floats, length, &part)) {
            merge(stats, &part);
            continue;
        }
        convert(x, block, dtype, length);
        if (length % SEC_LANES == 0 && summarise(x, length, &part) &&
            !(is_wide && SEC_MAX(-part.min, part.max) >= 0x1p53)) {
            merge(stats, &part);
            continue;
        }
        for (int64_t i = 0; i < length; i++) {
            const int kind = isnan(x[i]) ? SEC_NAN : x[i] > 0 ? SEC_POSINF : SEC_NEGINF;
            if (is_wide || (dtype == SEC_WIDE && isfinite(sec_exact_value(values, dtype, start + i))))
                add_one(stats, sec_exact_value(values, dtype, start + i));
            else if (isfinite(x[i]))
                x[kept++] = x[i];
            else if (stats->nonfinite[kind]++, first[kind] < 0)
                first[kind] = start + i;
        }
        add_finite(stats, x, kept);
    }
}

double sec_stats_std(const sec_stats *stats) { return (double)sqrtl(stats->squares / (long double)stats->finite); }

void sec_stats_bin(const sec_stats *stats, const void *values, secant_dtype dtype, int64_t count, int bins,
                   double *counts) {
    const double low = (double)stats->min,
                 scale = stats->min < stats->max ? (double)(2 * bins / (stats->max - stats->min)) : 0;
    double x[BLOCK];
    for (int64_t start = 0; start < count; start += BLOCK) {
        const int64_t length = SEC_MIN(BLOCK, count - start);
        convert(x, (const char *)values + start * sec_dtype(dtype)->size, dtype, length);
        for (int64_t i = 0; i < length; i++) {
            const double place = (x[i] / 2 - low / 2) * scale;
            if (isfinite(x[i])) counts[place >= bins ? bins - 1 : place > 0 ? (int)place : 0]++;
        }
    }
}
