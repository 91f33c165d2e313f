/* NumPy's .npy: a header that is a Python dict, then the elements. Its one tensor is named "array". */
#include "core/tensor.h"
#include "core/text.h"
#include "store/raw.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum { MOST_HEADER = 1 << 20 };

static const char MAGIC[] = "\223NUMPY", SPACE[] = " \t\r\n";

/* The text after a key of the outermost dict, or "". */
static const char *value_of(const char *header, const char *key) {
    const size_t length = strlen(key);
    int depth = 0;
    for (const char *c = header; *c; c++) {
        depth += (strchr("{[(", *c) != NULL) - (strchr("}])", *c) != NULL);
        if (*c != '\'' && *c != '"') continue;
        const char *start = c + 1;
        if (!(c = strchr(start, *c))) break;
        const char *after = c + 1 + strspn(c + 1, SPACE);
        if (depth == 1 && *after == ':' && (size_t)(c - start) == length && strncmp(start, key, length) == 0)
            return after + 1 + strspn(after + 1, SPACE);
    }
    return "";
}

static int parse_shape(const char *text, int64_t *shape, int *rank) {
    if (*text++ != '(') return SEC_FAIL("its header has no shape");
    for (*rank = 0; *(text += strspn(text, SPACE)) != ')'; text += strspn(text, "L, ")) {
        char *end;
        if (*rank == SEC_MAX_FILE_RANK) return SEC_FAIL("it has more than %d axes", SEC_MAX_FILE_RANK);
        errno = 0;
        shape[*rank] = strtoll(text, &end, 10);
        if (end == text || errno || shape[(*rank)++] < 0) return SEC_FAIL("its header has a bad shape");
        text = end;
    }
    return 0;
}

static secant_dtype dtype_of(const sec_file *file, char kind, int64_t size) {
    char name[32];
    if (!strchr("iufcbV", kind)) return 0;
    SEC_PRINT(name, "%c%" PRId64, kind, 8 * size);
    const secant_dtype dtype = kind == 'V'   ? (file->options.opaque ? sec_dtype_named(file->options.opaque) : 0)
                               : kind == 'b' ? SEC_BOOL
                               : kind == 'f' && size == 1 ? SEC_F8_E5M2 /* as ml_dtypes saves it */
                               : kind == 'f' && size > 8  ? SEC_WIDE
                                                          : sec_dtype_named(name);
    return sec_dtype(dtype)->size == size ? dtype : 0;
}

/* A record's size is left at 0, to be taken from the size of the data. */
static int parse_type(sec_file *file, const char *text, sec_entry *entry) {
    entry->type = "record";
    if (strstr(text, "'|O'")) return entry->type = "object", entry->problem = SEC_PICKLE_HINT, 0;
    if (*text == '[') {
        const char *next = strstr(text, "'fortran_order'");
        entry->layout =
            sec_pool_print(&file->pool, "%.*s", (int)(next ? (size_t)(next - text - 2) : strlen(text)), text);
        entry->is_undecoded = strstr(text, "<f") || strstr(text, ">f") || strstr(text, "<c") || strstr(text, ">c");
        return 0;
    }
    if (!*text || !strchr("'\"", *text++)) return SEC_FAIL("its header has no descr");
    entry->swapped = *text == '>';
    text += *text && strchr("<>|=", *text);
    const char kind = *text;
    const int64_t size = kind ? strtoll(text + 1, NULL, 10) : -1;
    if (size < 0 || size > INT32_MAX) return SEC_FAIL("its header has a bad descr");
    entry->item = kind == 'U' ? 4 * size : size;
    entry->dtype = dtype_of(file, kind, size);
    if (kind == 'M' || kind == 'm')
        entry->layout = sec_pool_print(&file->pool, "%.*s", (int)strcspn(text, "'\""), text);
    entry->is_undecoded = !entry->dtype && strchr("Vfc", kind);
    entry->type = kind == 'U' ? "unicode" : kind == 'S' ? "string" : kind == 'M' || kind == 'm' ? "time" : "opaque";
    return 0;
}

static int describe(sec_file *file, const char *header, int64_t size, sec_entry entry) {
    int64_t shape[SEC_MAX_FILE_RANK], count;
    const char *order = value_of(header, "fortran_order");
    entry.shape = shape;
    entry.column_major = *order == 'T';
    SEC_TRY(parse_shape(value_of(header, "shape"), shape, &entry.rank));
    SEC_TRY(parse_type(file, value_of(header, "descr"), &entry));
    if (*order != 'T' && *order != 'F') return SEC_FAIL("its header has no fortran_order");
    if (!sec_shape_count(shape, entry.rank, &count))
        return SEC_FAIL("its header claims more elements than can be counted");
    if (!entry.item && count) entry.item = SEC_MAX(1, (size - entry.offset) / count);
    const double end = (double)entry.offset + (double)count * (double)entry.item;
    return end > (double)size && !entry.problem ? sec_truncated(size, end) : sec_file_add(file, entry);
}

int sec_npy_add(sec_file *file, sec_bytes bytes, int64_t size, const char *name, int64_t part) {
    unsigned char start[12];
    if (size < (int64_t)sizeof start) return sec_truncated(size, 64);
    SEC_TRY(bytes.fetch(bytes.context, 0, start, 10));
    if (memcmp(start, MAGIC, strlen(MAGIC)) != 0) return SEC_FAIL("it is not an npy array");
    if (start[6] < 1 || start[6] > 3)
        return SEC_FAIL("it has version %d of the npy format, and versions 1 to 3 are read", start[6]);
    const int first = start[6] == 1 ? 10 : 12;
    int64_t length = 0;
    SEC_TRY(bytes.fetch(bytes.context, 10, start + 10, (size_t)first - 10));
    for (int k = first - 1; k >= 8; k--) length = length << 8 | start[k];
    if (first + length > size) return sec_truncated(size, (double)(first + length));
    if (length > MOST_HEADER) return SEC_FAIL("its header is larger than 1 MiB");
    char *header = calloc((size_t)length + 1, 1);
    int status = header ? bytes.fetch(bytes.context, first, header, (size_t)length) : SEC_FAIL("out of memory");
    if (!status)
        status = describe(file, header, size, (sec_entry){.name = name, .part = part, .offset = first + length});
    free(header);
    return status;
}

static bool recognises(const sec_file *file, const unsigned char *head) {
    return memcmp(head, MAGIC, (size_t)SEC_MIN(file->size, 6)) == 0;
}

static int open_file(sec_file *file) {
    file->is_nameless = true;
    return sec_npy_add(file, sec_bytes_of(&file->descriptor), file->size, "array", 0);
}

static int read_box(sec_cursor *cursor, const sec_box *box, void *to) {
    return sec_raw_read(cursor->entry, sec_bytes_of(&cursor->file->descriptor), box, to);
}

static int read_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts) {
    return sec_raw_texts(cursor->entry, sec_bytes_of(&cursor->file->descriptor), box, pool, texts);
}

const sec_format sec_npy_format = {.recognises = recognises, .open = open_file, .read = read_box, .texts = read_texts};
