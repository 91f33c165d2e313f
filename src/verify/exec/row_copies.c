#include "verify/exec/row_copies.h"

#include "core/random.h"
#include "core/status.h"
#include "core/threads.h"

#include <math.h>

/* In elements. */
enum { LEAST_FOR_A_THREAD = 1 << 18, CONVERTED_AT_ONCE = 256 };

/* Elements that lie next to each other in both tensors, by the position of the first. */
typedef struct {
    int64_t in_small;
    int64_t in_large;
    int64_t count;
    bool is_blank;
} stretch;

/* A pass over the large tensor, which is seen as [slabs, rows, width]. Each thread takes the copies of some rows of the
 * period, so no two threads meet an element of either tensor. */
typedef struct walk {
    const sec_row_copies *copies;
    void (*visit)(const struct walk *walk, stretch elements);
    sec_row_pattern pattern;
    int64_t slabs;
    int64_t small_rows;
    int64_t width;
    size_t element_size;
    int threads;

    const char *negated; /* for sec_cancel_rows */

    /* For sec_find_farthest_copies. */
    const double *original;
    double *farthest;
    int64_t *origin;
} walk;

static walk start_walk(const sec_row_copies *copies) {
    const secant_tensor *small = &copies->small;
    walk started = {
        .copies = copies,
        .pattern = {.rows = 1, .period = 1},
        .small_rows = 1,
        .width = secant_count(small),
        .element_size = (size_t)sec_dtype(small->dtype)->size,
    };
    if (copies->axis != SEC_NO_ROW_AXIS) {
        started.pattern = *copies->pattern;
        started.small_rows = small->shape[copies->axis];
        started.width = small->stride[copies->axis];
    }

    const int64_t useful_threads =
        SEC_MIN(1 + secant_count(&copies->large) / LEAST_FOR_A_THREAD, started.pattern.period);
    const int cores = sec_count_cores();
    started.threads = (int)SEC_MIN(useful_threads, cores);
    started.slabs = secant_count(small) / (started.small_rows * started.width);
    return started;
}

static bool is_blank(const sec_row_pattern *pattern, int64_t row) {
    return row >= pattern->blank_begin && row < pattern->blank_end;
}

/* Returns some rows of the large tensor, which must lie in one period. */
static stretch stretch_of(const walk *pass, int64_t slab, int64_t row, int64_t rows) {
    const sec_row_pattern *pattern = &pass->pattern;
    const int64_t source = row % pattern->period + (is_blank(pattern, row) ? pattern->period : 0);
    return (stretch){
        .in_small = (slab * pass->small_rows + source) * pass->width,
        .in_large = (slab * pattern->rows + row) * pass->width,
        .count = rows * pass->width,
        .is_blank = is_blank(pattern, row),
    };
}

static void walk_part(void *context, int thread) {
    const walk *pass = context;
    const sec_row_pattern *pattern = &pass->pattern;
    const int64_t first = pattern->period * thread / pass->threads;
    const int64_t rows = pattern->period * (thread + 1) / pass->threads - first;

    for (int64_t slab = 0; slab < pass->slabs; slab++)
        for (int64_t row = first; row < pattern->rows; row += pattern->period)
            pass->visit(pass, stretch_of(pass, slab, row, SEC_MIN(rows, pattern->rows - row)));
}

static const char *small_bytes(const walk *pass, stretch elements) {
    return (const char *)pass->copies->small.data + (size_t)elements.in_small * pass->element_size;
}

static char *large_bytes(const walk *pass, stretch elements) {
    return (char *)pass->copies->large.data + (size_t)elements.in_large * pass->element_size;
}

static size_t size_of(const walk *pass, stretch elements) {
    return (size_t)elements.count * pass->element_size;
}

static bool is_exact_copy(const walk *pass, stretch elements) {
    return memcmp(large_bytes(pass, elements), small_bytes(pass, elements), size_of(pass, elements)) == 0;
}

static void copy_stretch(const walk *pass, stretch elements) {
    if (elements.is_blank && is_exact_copy(pass, elements)) return;
    memcpy(large_bytes(pass, elements), small_bytes(pass, elements), size_of(pass, elements));
}

void sec_repeat_rows(const sec_row_copies *copies) {
    walk pass = start_walk(copies);
    pass.visit = copy_stretch;
    sec_run_in_parallel(pass.threads, walk_part, &pass);
}

static void clear_stretch(const walk *pass, stretch elements) {
    if (!elements.is_blank) memset(large_bytes(pass, elements), 0, size_of(pass, elements));
}

/* Returns the row that holds the one copy of a row of the period. */
static int64_t scattered_row(const sec_row_pattern *pattern, int64_t source) {
    const int64_t period = pattern->period;
    const int64_t last_copy = (pattern->rows - 1 - source) / period;
    const int64_t rank = (source + period - pattern->rows % period) % period; /* the last row's source ranks last */

    const int64_t row = source + period * (last_copy * rank / (period - 1));
    return is_blank(pattern, row) ? source + period * last_copy : row;
}

void sec_scatter_rows(const sec_row_copies *copies) {
    walk pass = start_walk(copies);
    pass.visit = clear_stretch;
    sec_run_in_parallel(pass.threads, walk_part, &pass);

    for (int64_t slab = 0; slab < pass.slabs; slab++)
        for (int64_t source = 0; source < pass.pattern.period; source++)
            copy_stretch(&pass, stretch_of(&pass, slab, scattered_row(&pass.pattern, source), 1));
}

static void cancel_stretch(const walk *pass, stretch elements) {
    const int64_t period = pass->pattern.period;
    const int64_t number = elements.in_large / pass->width % pass->pattern.rows / period;
    if (number >= pass->pattern.rows / (2 * period) * 2) {
        clear_stretch(pass, elements);
        return;
    }

    const bool is_negated = (sec_hash(0, (uint64_t)number / 2) + (uint64_t)number) % 2;
    const char *negated = pass->negated + (size_t)elements.in_small * pass->element_size;
    memcpy(large_bytes(pass, elements), is_negated ? negated : small_bytes(pass, elements), size_of(pass, elements));
}

void sec_cancel_rows(const sec_row_copies *copies, const void *negated) {
    walk pass = start_walk(copies);
    pass.visit = cancel_stretch;
    pass.negated = negated;
    sec_run_in_parallel(pass.threads, walk_part, &pass);
}

static double distance(double value, double original) {
    if (value == original || (isnan(value) && isnan(original))) return 0;
    return isnan(value - original) ? INFINITY : fabs(value - original);
}

static void compare_stretch(const walk *pass, stretch elements) {
    if (is_exact_copy(pass, elements)) return;

    for (int64_t done = 0; done < elements.count; done += CONVERTED_AT_ONCE) {
        double values[CONVERTED_AT_ONCE];
        const int64_t count = SEC_MIN(CONVERTED_AT_ONCE, elements.count - done);
        const char *stored = large_bytes(pass, elements) + (size_t)done * pass->element_size;
        sec_to_double(values, stored, pass->copies->large.dtype, count);

        for (int64_t k = 0; k < count; k++) {
            const int64_t i = elements.in_small + done + k;
            if (distance(values[k], pass->original[i]) <= distance(pass->farthest[i], pass->original[i])) continue;

            pass->farthest[i] = values[k];
            pass->origin[i] = elements.in_large + done + k;
        }
    }
}

void sec_find_farthest_copies(const sec_row_copies *copies, const double *original, double *farthest, int64_t *origin) {
    walk pass = start_walk(copies);
    pass.visit = compare_stretch;
    pass.original = original;
    pass.farthest = farthest;
    pass.origin = origin;
    sec_run_in_parallel(pass.threads, walk_part, &pass);
}
