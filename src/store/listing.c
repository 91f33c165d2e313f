/* Adds entries to the list of an open file. */
#include "store/listing.h"

#include "core/tensor.h"

#include <string.h>

/* Returns NULL for a scalar, and if memory runs out. */
static const int64_t *copy_shape(const int64_t *shape, int rank, sec_pool *pool) {
    if (rank == 0) return NULL;

    int64_t *copy = SEC_NEW(pool, int64_t, rank);
    if (copy) memcpy(copy, shape, (size_t)rank * sizeof *copy);
    return copy;
}

int sec_file_add(sec_file *file, sec_entry entry) {
    entry.shape = copy_shape(entry.shape, entry.rank, &file->pool);
    entry.name = sec_pool_print(&file->pool, "%s", entry.name + strspn(entry.name, "/"));
    if (file->pool.failed) return SEC_FAILED;

    if (entry.dtype) entry.type = sec_dtype(entry.dtype)->name;
    if (entry.kind == SEC_TENSOR && !sec_shape_count(entry.shape, entry.rank, &entry.count)) {
        entry.problem = "its shape has more elements than can be counted";
        entry.count = 0;
    }

    SEC_TRY(sec_grow(&file->entry, file->entries, sizeof entry));
    file->entry[file->entries++] = entry;
    return 0;
}

int sec_file_add_unreadable(sec_file *file, const char *name, const char *problem) {
    const sec_entry entry = {.name = name, .type = "unknown", .problem = sec_pool_print(&file->pool, "%s", problem)};
    return sec_file_add(file, entry);
}

secant_dtype sec_file_opaque_dtype(const sec_file *file) {
    return file->options.opaque ? sec_dtype_named(file->options.opaque) : 0;
}
