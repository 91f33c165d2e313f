/* Opens a file through its format, and reads its attributes and whole tensors. */
#include "store/file.h"

#include "store/format.h"
#include "store/format_table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int compare_entries(const void *a, const void *b) {
    return sec_name_order(((const sec_entry *)a)->name, ((const sec_entry *)b)->name);
}

static int compare_attributes(const void *a, const void *b) {
    return sec_name_order(((const sec_stored_attribute *)a)->name, ((const sec_stored_attribute *)b)->name);
}

/* Sets the file's descriptor and size. O_NONBLOCK keeps a named pipe from blocking before it can be refused. */
static int open_regular_file(sec_file *file) {
    struct stat info;
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0 || fstat(file->descriptor, &info) != 0) return SEC_FAIL("%s", strerror(errno));

    if (S_ISDIR(info.st_mode)) return SEC_FAIL("it is a folder, not a file");
    if (!S_ISREG(info.st_mode)) return SEC_FAIL("it is a pipe or a device; save it to a file first");
    if (info.st_size == 0) return SEC_FAIL("the file is empty");

    file->size = info.st_size;
    return 0;
}

/* Sorts the entries after the root by name, and fails if two have the same. */
static int sort_entries(sec_file *file) {
    sec_entry *entries = file->entry + 1;
    const int64_t count = file->entries - 1;
    qsort(entries, (size_t)count, sizeof *entries, compare_entries);

    for (int64_t k = 1; k < count; k++)
        if (strcmp(entries[k - 1].name, entries[k].name) == 0)
            return SEC_FAIL("two tensors are named %s", entries[k].name);
    return 0;
}

static int open_and_list(sec_file *file) {
    SEC_TRY(open_regular_file(file));
    SEC_TRY(sec_recognise_format(file));

    const sec_entry root = {.name = "", .kind = SEC_GROUP, .has_attributes = true};
    SEC_TRY(sec_file_add(file, root));
    SEC_TRY(file->format->open(file));
    return sort_entries(file);
}

int sec_file_open(sec_file *file, const char *path, const sec_read_options *options) {
    *file = (sec_file){.path = path, .descriptor = -1};
    if (options) file->options = *options;
    if (file->options.opaque && !sec_is_float(sec_file_opaque_dtype(file)))
        return SEC_FAIL("--opaque takes a float type such as bf16, f8e4m3 or f8e5m2, not '%s'", file->options.opaque);

    if (open_and_list(file) != 0) return SEC_FAIL("cannot read %s: %s", path, sec_message());
    return 0;
}

void sec_file_close(sec_file *file) {
    if (!file->path) return;

    if (file->format && file->format->close) file->format->close(file);
    if (file->descriptor >= 0) close(file->descriptor);
    free(file->entry);
    sec_pool_free(&file->pool);
    *file = (sec_file){0};
}

const sec_entry *sec_file_find(const sec_file *file, const char *name) {
    const sec_entry *root = file->entry;
    const sec_entry wanted = {.name = name};
    const sec_entry *found = bsearch(&wanted, root + 1, (size_t)file->entries - 1, sizeof wanted, compare_entries);

    /* A tensor may have an empty name too, and is then preferred to the root. */
    if (!found && name[0] == '\0') return root;
    return found;
}

int sec_file_attributes(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_stored_attribute **attributes,
                        int64_t *count) {
    *attributes = NULL;
    *count = 0;
    if (!entry->has_attributes || !file->format->attributes) return 0;

    if (file->format->attributes(file, entry, pool, attributes, count) != 0)
        return SEC_FAIL("cannot read the attributes of /%s in %s: %s", entry->name, file->path, sec_message());

    if (*count > 0) qsort(*attributes, (size_t)*count, sizeof **attributes, compare_attributes);
    return 0;
}

int sec_file_attribute(sec_file *file, const sec_entry *entry, const char *name, sec_pool *pool, const char **value) {
    sec_stored_attribute *attributes;
    int64_t count;
    *value = NULL;
    SEC_TRY(sec_file_attributes(file, entry, pool, &attributes, &count));

    for (int64_t k = 0; k < count; k++)
        if (strcmp(attributes[k].name, name) == 0) *value = attributes[k].value;
    return 0;
}

int sec_file_read(sec_file *file, const sec_entry *entry, void *values) {
    sec_box whole = {.count = entry->count};
    for (int axis = 0; axis < entry->rank; axis++) whole.size[axis] = entry->shape[axis];

    sec_cursor cursor;
    int status = sec_cursor_open(&cursor, file, entry);
    if (status == 0) status = sec_cursor_read(&cursor, &whole, values);
    sec_cursor_close(&cursor);

    if (status != 0) return SEC_FAIL("cannot read %s in %s: %s", entry->name, file->path, sec_message());
    return 0;
}

static int read_as_doubles(sec_file *file, const sec_entry *entry, sec_pool *scratch, double *values) {
    void *stored = sec_pool_alloc(scratch, entry->count, (size_t)sec_dtype(entry->dtype)->size);
    if (!stored) return SEC_FAILED;

    SEC_TRY(sec_file_read(file, entry, stored));
    sec_to_double(values, stored, entry->dtype, entry->count);
    return 0;
}

int sec_file_read_doubles(sec_file *file, const sec_entry *entry, sec_pool *pool, double **values) {
    const bool holds_real_numbers = entry->kind == SEC_TENSOR && entry->dtype && sec_parts(entry->dtype) == 1;
    if (!holds_real_numbers) return SEC_FAIL("%s in %s does not hold real numbers", entry->name, file->path);

    /* Each element is held twice for a moment: as it is stored, and as a double. */
    const double bytes_needed = (double)entry->count * 2 * sizeof(double);
    if (bytes_needed > sec_memory_limit()) return SEC_FAIL("%s in %s is too large for memory", entry->name, file->path);

    *values = SEC_NEW(pool, double, entry->count);
    if (!*values) return SEC_FAILED;

    sec_pool scratch = {0};
    const int status = read_as_doubles(file, entry, &scratch, *values);
    sec_pool_free(&scratch);
    return status;
}
