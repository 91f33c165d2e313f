#include "store/strided.h"

#include <stdlib.h>
#include <string.h>

/* A part of a box is read in one go, gaps and all, if they are at most this many elements, or so many times its own. */
enum { FREE_ELEMENTS = 1024, MOST_WASTE = 4 };

static bool is_packed(const sec_entry *entry, const int64_t *stride, bool is_column_major) {
    double packed = 1;
    for (int place = 0; place < entry->rank; place++) {
        const int axis = sec_axis_in_storage_order(entry->rank, is_column_major, place);
        if (entry->shape[axis] > 1 && (double)stride[axis] != packed) return false;
        packed *= (double)entry->shape[axis];
    }
    return true;
}

int sec_set_strides(sec_entry *entry, const int64_t *stride, sec_pool *pool) {
    if (is_packed(entry, stride, false)) return 0;

    entry->is_column_major = is_packed(entry, stride, true);
    if (entry->is_column_major) return 0;

    int64_t *kept = SEC_NEW(pool, int64_t, entry->rank);
    if (!kept) return SEC_FAILED;

    /* An axis of one element may have any stride at all. */
    for (int axis = 0; axis < entry->rank; axis++) kept[axis] = entry->shape[axis] > 1 ? stride[axis] : 0;
    entry->stride = kept;
    return 0;
}

double sec_strided_span(int rank, const int64_t *shape, const int64_t *stride) {
    double span = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] == 0) return 0;
        span += (double)(shape[axis] - 1) * (double)stride[axis];
    }
    return span;
}

void sec_packed_strides(const sec_box *box, int rank, int64_t *stride) {
    int64_t elements = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        stride[axis] = elements;
        elements *= box->size[axis];
    }
}

static int64_t offset_of(int64_t position, const sec_box *box, int rank, const int64_t *stride) {
    int64_t offset = 0;
    for (int axis = rank - 1; axis >= 0; axis--) {
        offset += position % box->size[axis] * stride[axis];
        position /= box->size[axis];
    }
    return offset;
}

void sec_copy_strided(const sec_box *box, int rank, int64_t size, const void *from, const int64_t *from_stride,
                      void *to, const int64_t *to_stride) {
    const int64_t width = rank > 0 ? box->size[rank - 1] : 1;
    const int64_t from_step = rank > 0 ? from_stride[rank - 1] * size : size;
    const int64_t to_step = rank > 0 ? to_stride[rank - 1] * size : size;

    for (int64_t first = 0; first < box->count; first += width) {
        const char *from_row = (const char *)from + offset_of(first, box, rank, from_stride) * size;
        char *to_row = (char *)to + offset_of(first, box, rank, to_stride) * size;

        if (from_step == size && to_step == size)
            memcpy(to_row, from_row, (size_t)(width * size));
        else
            for (int64_t i = 0; i < width; i++) memcpy(to_row + i * to_step, from_row + i * from_step, (size_t)size);
    }
}

typedef struct {
    const sec_entry *entry;
    sec_byte_source source;
    int64_t values_stride[SEC_MAX_FILE_RANK]; /* of the whole box */
} gathering;

static int read_with_gaps(const gathering *job, const sec_box *part, int64_t span, char *values) {
    const sec_entry *entry = job->entry;
    int64_t first = 0;
    for (int axis = 0; axis < entry->rank; axis++) first += part->start[axis] * entry->stride[axis];

    const int64_t size = entry->stored_size;
    char *elements = malloc((size_t)(span * size));
    if (!elements) return SEC_FAIL("out of memory");

    const int status =
        job->source.read(job->source.context, entry->offset + first * size, elements, (size_t)(span * size));
    if (status == 0) sec_copy_strided(part, entry->rank, size, elements, entry->stride, values, job->values_stride);
    free(elements);
    return status;
}

static int axis_with_widest_gaps(const sec_entry *entry, const sec_box *part) {
    int widest = -1;
    for (int axis = 0; axis < entry->rank; axis++)
        if (part->size[axis] > 1 && (widest < 0 || entry->stride[axis] > entry->stride[widest])) widest = axis;
    return SEC_MAX(widest, 0);
}

/* Halves a part until its elements lie close enough together. */
static int gather(const gathering *job, sec_box part, char *values) {
    const sec_entry *entry = job->entry;
    const int64_t span = (int64_t)sec_strided_span(entry->rank, part.size, entry->stride);
    if (span <= MOST_WASTE * part.count + FREE_ELEMENTS) return read_with_gaps(job, &part, span, values);

    const int axis = axis_with_widest_gaps(entry, &part);
    const int64_t whole = part.size[axis];
    const int64_t per_place = part.count / whole;
    const int64_t half = whole / 2;

    part.size[axis] = half;
    part.count = per_place * half;
    SEC_TRY(gather(job, part, values));

    part.start[axis] += half;
    part.size[axis] = whole - half;
    part.count = per_place * (whole - half);
    return gather(job, part, values + half * job->values_stride[axis] * entry->stored_size);
}

int sec_strided_read(const sec_entry *entry, sec_byte_source source, const sec_box *box, void *values) {
    if (!entry->stride) return sec_raw_read(entry, source, box, values);

    gathering job = {.entry = entry, .source = source};
    sec_packed_strides(box, entry->rank, job.values_stride);
    return gather(&job, *box, values);
}
