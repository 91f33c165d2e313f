#include "core/tensor.h"
#include "store/format.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const sec_format *const formats[] = {&sec_npy_format, &sec_zip_format, &sec_hdf5_format, &sec_safetensors_format,
                                            &sec_sharded_format};

/* What people take for a checkpoint, by how it starts. */
static const char *const declined[][2] = {
    {"\x80\x02", SEC_PICKLE_HINT},
    {"\x80\x03", SEC_PICKLE_HINT},
    {"\x80\x04", SEC_PICKLE_HINT},
    {"\x80\x05", SEC_PICKLE_HINT},
    {"version https://git-lfs", "it is only a Git LFS pointer; fetch the file with git lfs pull"},
    {"MATLAB 5.0", "it is a MATLAB file from before 7.3; save it with -v7.3"},
    {"CDF\x01", "it is classic netCDF; convert it with nccopy -k nc4"},
    {"CDF\x02", "it is classic netCDF; convert it with nccopy -k nc4"},
    {"\x1f\x8b", "it is gzipped; unpack it first"}};

const char *volatile sec_file_at_risk;
volatile unsigned sec_file_pulse;

int sec_read_at(int descriptor, int64_t offset, void *to, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)to + done, size - done, offset + (int64_t)done);
        if (got == 0) return SEC_FAIL("the file is truncated");
        if (got < 0 && errno != EINTR) return SEC_FAIL("%s", strerror(errno));
        if (got > 0) done += (size_t)got;
    }
    return 0;
}

int sec_truncated(int64_t size, double needed) {
    return SEC_FAIL("the file is truncated: it has %lld bytes, and should have %.0f", (long long)size, needed);
}

static int weight_of(char c) { return c == '/' ? 1 : c ? (unsigned char)c + 1 : 0; }

int sec_name_order(const char *a, const char *b) {
    int zeros = 0; /* decides between 1 and 01, if nothing else does */
    while (*a || *b) {
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            const size_t a_zeros = strspn(a, "0"), b_zeros = strspn(b, "0");
            const size_t a_digits = strspn(a += a_zeros, "0123456789"), b_digits = strspn(b += b_zeros, "0123456789");
            const int order = a_digits != b_digits ? (a_digits > b_digits ? 1 : -1) : memcmp(a, b, a_digits);
            if (order) return order;
            if (!zeros) zeros = (a_zeros > b_zeros) - (a_zeros < b_zeros);
            a += a_digits, b += b_digits;
        } else if (*a != *b) {
            return weight_of(*a) - weight_of(*b);
        } else {
            a++, b++;
        }
    }
    return zeros;
}

static int by_name(const void *a, const void *b) {
    return sec_name_order(*(const char *const *)a, *(const char *const *)b);
}

int sec_file_add(sec_file *file, sec_entry entry) {
    int64_t *shape = entry.rank ? SEC_NEW(&file->pool, int64_t, entry.rank) : NULL;
    for (int axis = 0; shape && axis < entry.rank; axis++) shape[axis] = entry.shape[axis];
    entry.shape = shape;
    entry.name = sec_pool_print(&file->pool, "%s", entry.name + strspn(entry.name, "/"));
    if (file->pool.failed) return SEC_FAILED;
    if (entry.dtype) entry.type = sec_dtype(entry.dtype)->name;
    if (entry.kind == SEC_TENSOR && !sec_shape_count(shape, entry.rank, &entry.count)) {
        entry.problem = "its shape has more elements than can be counted";
        entry.count = 0;
    }
    SEC_TRY(sec_grow(&file->entry, file->entries, sizeof entry));
    file->entry[file->entries++] = entry;
    return 0;
}

static int recognise(sec_file *file) {
    unsigned char head[SEC_HEAD_SIZE + 1] = {0};
    struct stat about;
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0 || fstat(file->descriptor, &about)) return SEC_FAIL("%s", strerror(errno));
    if (S_ISDIR(about.st_mode)) return SEC_FAIL("it is a folder, not a file");
    if (!S_ISREG(about.st_mode)) return SEC_FAIL("it is a pipe or a device; save it to a file first");
    file->size = about.st_size;
    if (!file->size) return SEC_FAIL("the file is empty");
    SEC_TRY(sec_read_at(file->descriptor, 0, head, (size_t)SEC_MIN(file->size, SEC_HEAD_SIZE)));
    for (int k = 0; k < SEC_COUNT(formats); k++)
        if (formats[k]->recognises(file, head)) return file->format = formats[k], 0;
    for (int k = 0; k < SEC_COUNT(declined); k++)
        if (strncmp((const char *)head, declined[k][0], strlen(declined[k][0])) == 0)
            return SEC_FAIL("%s", declined[k][1]);
    return SEC_FAIL("it is not an HDF5, .keras, safetensors, .npy or .npz file");
}

static int list(sec_file *file) {
    SEC_TRY(recognise(file));
    SEC_TRY(sec_file_add(file, (sec_entry){.name = "", .kind = SEC_GROUP, .has_attributes = true}));
    SEC_TRY(file->format->open(file));
    qsort(file->entry + 1, (size_t)file->entries - 1, sizeof *file->entry, by_name);
    for (int64_t k = 2; k < file->entries; k++)
        if (strcmp(file->entry[k - 1].name, file->entry[k].name) == 0)
            return SEC_FAIL("two tensors are named %s", file->entry[k].name);
    return 0;
}

int sec_file_open(sec_file *file, const char *path, const sec_read_options *options) {
    *file = (sec_file){.path = path, .descriptor = -1};
    if (options) file->options = *options;
    if (file->options.opaque && !sec_is_float(sec_dtype_named(file->options.opaque)))
        return SEC_FAIL("--opaque takes a float type such as bf16, f8e4m3 or f8e5m2, not '%s'", file->options.opaque);
    return list(file) ? SEC_FAIL("cannot read %s: %s", path, sec_message()) : 0;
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
    const sec_entry *entry = bsearch(&name, file->entry + 1, (size_t)file->entries - 1, sizeof *entry, by_name);
    return entry || *name ? entry : file->entry;
}

int sec_file_attributes(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_note **notes, int64_t *count) {
    *notes = NULL;
    *count = 0;
    if (!entry->has_attributes || !file->format->notes) return 0;
    if (file->format->notes(file, entry, pool, notes, count))
        return SEC_FAIL("cannot read the attributes of /%s in %s: %s", entry->name, file->path, sec_message());
    if (*count) qsort(*notes, (size_t)*count, sizeof **notes, by_name);
    return 0;
}

int sec_file_attribute(sec_file *file, const sec_entry *entry, const char *name, sec_pool *pool, const char **value) {
    sec_note *notes;
    int64_t count;
    *value = NULL;
    SEC_TRY(sec_file_attributes(file, entry, pool, &notes, &count));
    for (int64_t k = 0; k < count; k++)
        if (strcmp(notes[k].name, name) == 0) *value = notes[k].value;
    return 0;
}

int sec_file_read(sec_file *file, const sec_entry *entry, void *to) {
    sec_cursor cursor;
    sec_box whole = {.count = entry->count};
    for (int axis = 0; axis < entry->rank; axis++) whole.size[axis] = entry->shape[axis];
    int status = sec_cursor_open(&cursor, file, entry);
    if (!status) status = sec_cursor_read(&cursor, &whole, to);
    sec_cursor_close(&cursor);
    return status ? SEC_FAIL("cannot read %s in %s: %s", entry->name, file->path, sec_message()) : 0;
}

int sec_file_doubles(sec_file *file, const sec_entry *entry, sec_pool *pool, double **values) {
    if (entry->kind != SEC_TENSOR || !entry->dtype || sec_parts(entry->dtype) > 1)
        return SEC_FAIL("%s in %s does not hold real numbers", entry->name, file->path);
    if ((double)entry->count * 16 > sec_memory_limit())
        return SEC_FAIL("%s in %s is too large for memory", entry->name, file->path);
    sec_pool scratch = {0};
    void *stored = sec_pool_alloc(&scratch, entry->count, (size_t)sec_dtype(entry->dtype)->size);
    *values = SEC_NEW(pool, double, entry->count);
    int status = stored && *values ? sec_file_read(file, entry, stored) : SEC_FAILED;
    if (!status) sec_to_double(*values, stored, entry->dtype, entry->count);
    sec_pool_free(&scratch);
    return status;
}

int sec_cursor_open(sec_cursor *cursor, sec_file *file, const sec_entry *entry) {
    *cursor = (sec_cursor){.file = file, .entry = entry};
    if (entry->problem) return SEC_FAIL("%s", entry->problem);
    if (entry->is_external) return SEC_FAIL("it lies in %s, which only --follow reads", entry->target);
    if (entry->kind != SEC_TENSOR) return SEC_FAIL("it is a %s", entry->kind == SEC_GROUP ? "group" : "link");
    for (int axis = 0; axis < entry->rank; axis++)
        cursor->grain[axis] =
            axis == (entry->column_major ? 0 : entry->rank - 1) ? SEC_MIN(entry->shape[axis], 512) : 1;
    return file->format->cursor_open ? file->format->cursor_open(cursor) : 0;
}

void sec_cursor_close(sec_cursor *cursor) {
    if (cursor->state) cursor->file->format->cursor_close(cursor);
    cursor->state = NULL;
}

static void swap_bytes(void *data, int size, int64_t count) {
    for (int64_t i = 0; size == 2 && i < count; i++) ((uint16_t *)data)[i] = __builtin_bswap16(((uint16_t *)data)[i]);
    for (int64_t i = 0; size == 4 && i < count; i++) ((uint32_t *)data)[i] = __builtin_bswap32(((uint32_t *)data)[i]);
    for (int64_t i = 0; size == 8 && i < count; i++) ((uint64_t *)data)[i] = __builtin_bswap64(((uint64_t *)data)[i]);
}

int sec_cursor_read(sec_cursor *cursor, const sec_box *box, void *to) {
    const secant_dtype dtype = cursor->entry->dtype;
    if (!dtype) return SEC_FAIL("its elements are of type %s, not numbers", cursor->entry->type);
    if (!box->count) return 0;
    SEC_TRY(cursor->file->format->read(cursor, box, to));
    if (cursor->entry->swapped) swap_bytes(to, sec_dtype(sec_part_of(dtype))->size, box->count * sec_parts(dtype));
    return 0;
}

int sec_cursor_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts) {
    if (!cursor->file->format->texts) return SEC_FAIL("elements of type %s cannot be read", cursor->entry->type);
    return box->count ? cursor->file->format->texts(cursor, box, pool, texts) : 0;
}
