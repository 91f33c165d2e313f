/* A checkpoint may have thousands of files, so one is open only during a read. */
#include "store/torch/chunks.h"

#include "store/io.h"
#include "store/parts.h"
#include "store/strided.h"
#include "store/torch/reader.h"

#include <stdlib.h>
#include <string.h>

int sec_open_archive_at(sec_file *archive, const sec_archive_place *place) {
    *archive = (sec_file){.path = place->path, .descriptor = -1};
    SEC_TRY(sec_file_hold(archive));
    SEC_TRY(sec_file_add(archive, (sec_entry){.name = "", .kind = SEC_GROUP}));

    const double end = (double)place->start + (double)place->size;
    if (end > (double)archive->size) return sec_fail_truncated(archive->size, end);
    return sec_torch_open_zipped(archive, place->start, place->size);
}

static int fail_in(const sec_chunk *chunk, int status) {
    return SEC_STATUS(status, "its shard %s: %s", sec_file_name(chunk->place.path), sec_message());
}

static int keep_tensor(sec_file *file, const sec_entry *whole, const sec_file *archive, sec_chunk *chunk) {
    const sec_entry *tensor = &archive->entry[archive->entries - 1];
    if (tensor->problem) return SEC_FAIL("%s", tensor->problem);
    if (archive->entries != 2 || !tensor->origin) return SEC_FAIL("it has no tensor where the metadata says");

    const size_t shape_bytes = (size_t)whole->rank * sizeof *whole->shape;
    const bool has_rank = tensor->rank == whole->rank;
    const bool has_shape = has_rank && (whole->rank == 0 || memcmp(tensor->shape, chunk->shape, shape_bytes) == 0);
    if (!has_shape || tensor->dtype != whole->dtype)
        return SEC_FAIL("its shape or its dtype is not what the metadata says");

    chunk->storage = *(const sec_torch_storage *)tensor->origin;
    if (chunk->storage.member != SEC_NOT_COMPRESSED || chunk->storage.is_in_latin1 || tensor->is_byte_swapped)
        return SEC_FAIL("it is compressed or big-endian, which is not read");

    sec_entry *kept = SEC_NEW(&file->pool, sec_entry, 1);
    if (!kept) return SEC_FAILED;
    *kept = *tensor;
    kept->shape = chunk->shape;
    if (tensor->stride) SEC_TRY(sec_set_strides(kept, tensor->stride, &file->pool));

    chunk->tensor = kept;
    return 0;
}

static int locate_chunks(sec_file *file, const sec_entry *entry) {
    const sec_chunk_list *list = entry->origin;
    for (sec_chunk *chunk = list->chunk; chunk < list->chunk + list->count; chunk++) {
        if (chunk->tensor) continue;

        sec_file archive;
        int status = sec_open_archive_at(&archive, &chunk->place);
        if (status == 0) status = keep_tensor(file, entry, &archive, chunk);
        sec_file_close(&archive);
        if (status) return fail_in(chunk, status);
    }
    return 0;
}

int sec_chunks_open_cursor(sec_cursor *cursor) {
    cursor->is_concurrent = true;
    return locate_chunks(cursor->file, cursor->entry);
}

/* Returns the part of a box that lies in a chunk, in the chunk's own indices. */
static sec_box overlap_of(const sec_chunk *chunk, const sec_box *box, int rank) {
    sec_box overlap = {.count = 1};
    for (int axis = 0; axis < rank; axis++) {
        const int64_t first = SEC_MAX(box->start[axis], chunk->first[axis]);
        const int64_t end = SEC_MIN(box->start[axis] + box->size[axis], chunk->first[axis] + chunk->shape[axis]);
        overlap.start[axis] = first - chunk->first[axis];
        overlap.size[axis] = SEC_MAX(end - first, 0);
        overlap.count *= overlap.size[axis];
    }
    return overlap;
}

static int read_from_chunk(const sec_chunk *chunk, const sec_box *overlap, void *values) {
    sec_file shard = {.path = chunk->place.path, .descriptor = -1};
    int status = sec_file_hold(&shard);
    if (status == 0) status = sec_torch_read(chunk->tensor, sec_file_source(&shard.descriptor), overlap, values);

    sec_file_close(&shard);
    return status ? fail_in(chunk, status) : 0;
}

static int read_into_box(const sec_chunk *chunk, const sec_box *overlap, const sec_box *box, char *values) {
    if (overlap->count == box->count) return read_from_chunk(chunk, overlap, values);

    const int rank = chunk->tensor->rank;
    const int64_t size = chunk->tensor->stored_size;
    int64_t overlap_stride[SEC_MAX_FILE_RANK];
    int64_t box_stride[SEC_MAX_FILE_RANK];
    sec_packed_strides(overlap, rank, overlap_stride);
    sec_packed_strides(box, rank, box_stride);
    for (int axis = 0; axis < rank; axis++)
        values += (chunk->first[axis] + overlap->start[axis] - box->start[axis]) * box_stride[axis] * size;

    void *packed = malloc((size_t)(overlap->count * size));
    if (!packed) return SEC_FAIL("out of memory");

    const int status = read_from_chunk(chunk, overlap, packed);
    if (status == 0) sec_copy_strided(overlap, rank, size, packed, overlap_stride, values, box_stride);
    free(packed);
    return status;
}

int sec_chunks_read(sec_cursor *cursor, const sec_box *box, void *values) {
    const sec_chunk_list *list = cursor->entry->origin;
    for (const sec_chunk *chunk = list->chunk; chunk < list->chunk + list->count; chunk++) {
        const sec_box overlap = overlap_of(chunk, box, cursor->entry->rank);
        if (overlap.count > 0) SEC_TRY(read_into_box(chunk, &overlap, box, values));
    }
    return 0;
}

int sec_chunks_verify(sec_file *file, const sec_entry *entry) {
    const sec_chunk_list *list = entry->origin;
    if (!list) return 0;
    SEC_TRY(locate_chunks(file, entry));

    for (sec_chunk *chunk = list->chunk; chunk < list->chunk + list->count; chunk++) {
        sec_file shard = {.path = chunk->place.path, .descriptor = -1};
        int status = sec_file_hold(&shard);
        if (status == 0) status = sec_torch_verify_storage(&shard, &chunk->storage);

        sec_file_close(&shard);
        if (status) return fail_in(chunk, status);
    }
    return 0;
}
