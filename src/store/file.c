/* Opens a file through its format, and reads its attributes and whole tensors. */
#include "store/file.h"

#include "store/folder/model.h"
#include "store/folder/names.h"
#include "store/format_table.h"
#include "store/io.h"

#include <stdlib.h>
#include <string.h>

static int compare_entries(const void *a, const void *b) {
    return sec_name_order(((const sec_entry *)a)->name, ((const sec_entry *)b)->name);
}

static int compare_attributes(const void *a, const void *b) {
    return sec_name_order(((const sec_stored_attribute *)a)->name, ((const sec_stored_attribute *)b)->name);
}

int sec_file_sort(sec_file *file) {
    sec_entry *entries = file->entry + 1;
    const int64_t count = file->entries - 1;
    qsort(entries, (size_t)count, sizeof *entries, compare_entries);

    for (int64_t k = 1; k < count; k++)
        if (strcmp(entries[k - 1].name, entries[k].name) == 0)
            return SEC_FAIL("two tensors are named %s", entries[k].name);
    return 0;
}

static int list_by_format(sec_file *file) {
    if (file->opening == SEC_WITH_SIBLINGS) return sec_open_numbered_shards(file);
    if (file->is_folder && file->opening == SEC_AS_SHARD) return SEC_FAIL("it is a folder, not a file");
    if (file->is_folder) return sec_open_folder(file);
    if (file->size == 0) return SEC_FAIL("the file is empty");

    /* Such a file is many archives end to end, and would read as the last of them. */
    if (strcmp(sec_extension_of(file->path), "distcp") == 0)
        return SEC_FAIL("it is one rank's part of a distributed checkpoint; name its folder");

    SEC_TRY(sec_recognise_format(file));
    return file->format->open(file);
}

static int open_and_list(sec_file *file) {
    const sec_entry root = {.name = "", .kind = SEC_GROUP, .has_attributes = true};
    SEC_TRY(sec_file_hold(file));
    SEC_TRY(sec_file_add(file, root));
    SEC_TRY(list_by_format(file));

    if (!file->dialect) file->dialect = file->format;
    return sec_file_sort(file);
}

static int open_as(sec_file *file, const char *path, const sec_read_options *options, sec_opening opening) {
    *file = (sec_file){.path = path, .opening = opening, .descriptor = -1, .open_and_list = open_and_list};
    if (options) file->options = *options;

    const secant_dtype opaque = sec_file_opaque_dtype(file);
    if (file->options.opaque && (!sec_is_float(opaque) || opaque == SEC_F4))
        return SEC_FAIL("--opaque takes a float type such as bf16, f8e4m3 or f8e5m2, not '%s'", file->options.opaque);

    if (open_and_list(file) != 0) return SEC_FAIL("cannot read %s: %s", path, sec_message());
    return 0;
}

int sec_file_open(sec_file *file, const char *path, const sec_read_options *options) {
    return open_as(file, path, options, SEC_AS_IT_IS);
}

int sec_file_open_with_siblings(sec_file *file, const char *path, const sec_read_options *options) {
    return open_as(file, path, options, SEC_WITH_SIBLINGS);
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
    if (entry->inner) return sec_file_attributes(entry->part, entry->inner, pool, attributes, count);

    *attributes = entry->attribute;
    *count = entry->attributes;
    const bool reads_now = entry->has_attributes && file->format->attributes;
    if (reads_now && file->format->attributes(file, entry, pool, attributes, count) != 0)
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

static int verify_own(sec_file *file, const sec_entry *entry) {
    if (!file->format->verify || entry->problem) return 0;

    int status = sec_file_hold(file);
    if (status == 0) status = file->format->verify(file, entry);
    sec_file_release(file);
    return status;
}

int sec_file_verify(sec_file *file, const sec_entry *entry) {
    if (entry != file->entry)
        return entry->inner ? sec_file_verify(entry->part, entry->inner) : verify_own(file, entry);

    for (sec_file *part = file->first_part; part; part = part->next_part) {
        const int status = sec_file_verify(part, part->entry);
        if (status) return SEC_STATUS(status, "%s: %s", sec_file_name(part->path), sec_message());
    }
    return verify_own(file, entry);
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
