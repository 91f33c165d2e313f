/* Holds a file open, and adds entries to its list. */
#include "store/listing.h"

#include "core/tensor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* O_NONBLOCK keeps a named pipe from blocking before it can be refused. */
static int open_descriptor(sec_file *file) {
    struct stat info;
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0 || fstat(file->descriptor, &info) != 0) return SEC_FAIL("%s", strerror(errno));

    file->is_folder = S_ISDIR(info.st_mode);
    if (file->size == 0) file->size = info.st_size;
    return file->is_folder || S_ISREG(info.st_mode) ? 0 : SEC_FAIL("it is a pipe or a device; save it to a file first");
}

int sec_file_hold(sec_file *file) {
    file->holders++;
    return file->descriptor < 0 ? open_descriptor(file) : 0;
}

void sec_file_release(sec_file *file) {
    file->holders--;
    if (file->holders > 0 || file->descriptor < 0) return;

    close(file->descriptor);
    file->descriptor = -1;
}

int sec_file_note(sec_file *file, const char *format, ...) {
    char line[SEC_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    file->note = sec_pool_print(&file->pool, "%s%s%s", file->note ? file->note : "", file->note ? "\n" : "", line);
    return file->note ? 0 : SEC_FAILED;
}

int sec_attribute_list_add(sec_attribute_list *list, const char *name, const char *value, sec_pool *pool) {
    const sec_stored_attribute added = {sec_pool_print(pool, "%s", name), sec_pool_print(pool, "%s", value)};
    if (!added.name || !added.value) return SEC_FAILED;
    SEC_TRY(sec_grow(&list->item, list->count, sizeof added));

    list->item[list->count] = added;
    list->count++;
    return 0;
}

int sec_attribute_list_keep(const sec_attribute_list *list, sec_entry *entry, sec_pool *pool) {
    if (list->count == 0) return 0;

    entry->attribute = SEC_NEW(pool, sec_stored_attribute, list->count);
    if (!entry->attribute) return SEC_FAILED;

    memcpy(entry->attribute, list->item, (size_t)list->count * sizeof *list->item);
    entry->attributes = list->count;
    return 0;
}

int sec_file_append(sec_file *file, sec_entry entry) {
    SEC_TRY(sec_grow(&file->entry, file->entries, sizeof entry));
    file->entry[file->entries] = entry;
    file->entries++;
    file->elements += (double)entry.count;
    return 0;
}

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

    if (entry.dtype) entry.type = entry.encoding ? entry.encoding : sec_dtype(entry.dtype)->name;
    if (entry.kind == SEC_TENSOR && !sec_shape_count(entry.shape, entry.rank, &entry.count)) {
        entry.problem = "its shape has more elements than can be counted";
        entry.count = 0;
    }
    return sec_file_append(file, entry);
}

int sec_file_add_unreadable(sec_file *file, const char *name, const char *problem) {
    const sec_entry entry = {.name = name, .type = "unknown", .problem = sec_pool_print(&file->pool, "%s", problem)};
    return sec_file_add(file, entry);
}

secant_dtype sec_file_opaque_dtype(const sec_file *file) {
    return file->options.opaque ? sec_dtype_named(file->options.opaque) : 0;
}
