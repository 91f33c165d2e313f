/* Parses .npy files. One holds a magic string, two bytes of version, the length of a header, the header, and then the
 * elements. The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "store/npy.h"

#include "core/tensor.h"
#include "core/text.h"
#include "store/cursor.h"
#include "store/io.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Offsets in the file. The header's length takes two bytes in version 1, and four in later versions. */
enum { VERSION_OFFSET = 6, LENGTH_OFFSET = 8, HEADER_OFFSET_V1 = 10, HEADER_OFFSET_V2 = 12 };

enum {
    SMALLEST_FILE_SIZE = 64, /* NumPy pads the header to a multiple of this */
    MAX_HEADER_SIZE = 1 << 20
};

static const char MAGIC[] = "\223NUMPY";
static const char WHITESPACE[] = " \t\r\n";
static const char QUOTES[] = "'\"";

static bool is_one_of(char character, const char *set) {
    return character != '\0' && strchr(set, character);
}

static const char *skip_whitespace(const char *text) {
    return text + strspn(text, WHITESPACE);
}

/* Returns the rest of the header from the value of a key of the outermost dict, or "" if it has no such key. */
static const char *find_value(const char *header, const char *key) {
    const size_t key_length = strlen(key);
    int depth = 0;

    for (const char *next = header; *next; next++) {
        if (is_one_of(*next, "{[(")) depth++;
        if (is_one_of(*next, "}])")) depth--;
        if (!is_one_of(*next, QUOTES)) continue;

        const char *string = next + 1;
        const char *closing_quote = strchr(string, *next);
        if (!closing_quote) break;

        const char *after = skip_whitespace(closing_quote + 1);
        const bool is_outer_key = depth == 1 && *after == ':';
        const bool is_same = (size_t)(closing_quote - string) == key_length && strncmp(string, key, key_length) == 0;
        if (is_outer_key && is_same) return skip_whitespace(after + 1);

        next = closing_quote;
    }
    return "";
}

/* Parses a tuple such as "(2, 3)". Python 2 wrote an L after each size. */
static int parse_shape(const char *text, int64_t *shape, int *rank) {
    if (*text != '(') return SEC_FAIL("its header has no shape");

    *rank = 0;
    text = skip_whitespace(text + 1);
    while (*text != ')') {
        if (*rank == SEC_MAX_FILE_RANK) return SEC_FAIL("it has more than %d axes", SEC_MAX_FILE_RANK);

        char *end;
        errno = 0;
        const int64_t size = strtoll(text, &end, 10);
        if (end == text || errno != 0 || size < 0) return SEC_FAIL("its header has a bad shape");

        shape[*rank] = size;
        *rank += 1;
        text = skip_whitespace(end + strspn(end, "L, "));
    }
    return 0;
}

/* Returns the dtype that NumPy's letter for a kind of element suggests, which may not have the given size; or 0. */
static secant_dtype likely_dtype(const sec_file *file, char kind, int64_t size) {
    if (kind == 'V') return sec_file_opaque_dtype(file);
    if (kind == 'b') return SECANT_BOOL;
    if (kind == 'f' && size == 1) return SECANT_F8E5M2; /* as ml_dtypes saves it */
    if (kind == 'f' && size > 8) return SEC_WIDE;
    if (!is_one_of(kind, "iufc")) return 0;

    char name[32];
    SEC_PRINT(name, "%c%" PRId64, kind, 8 * size);
    return sec_dtype_named(name);
}

/* Describes the elements of a list of fields, such as "[('a', '<f2'), ('b', '|S2')]". Their size is left at 0, to be
 * worked out from the size of the data. */
static void parse_record_type(sec_file *file, const char *text, sec_entry *entry) {
    const char *next_key = strstr(text, "'fortran_order'");
    const int length = next_key ? (int)(next_key - text) - (int)strlen(", ") : (int)strlen(text);

    entry->type = "record";
    entry->layout = sec_pool_print(&file->pool, "%.*s", length, text);
    entry->is_undecoded = strstr(text, "<f") || strstr(text, ">f") || strstr(text, "<c") || strstr(text, ">c");
}

int sec_npy_describe_type(sec_file *file, const char *text, sec_entry *entry) {
    entry->is_byte_swapped = *text == '>';
    if (is_one_of(*text, "<>|=")) text++;

    const char kind = *text;
    if (kind == '\0') return SEC_FAIL("its header has a bad descr");
    const int64_t size = strtoll(text + 1, NULL, 10);
    if (size < 0 || size > INT32_MAX) return SEC_FAIL("its header has a bad descr");

    const secant_dtype dtype = likely_dtype(file, kind, size);
    entry->dtype = sec_dtype(dtype)->size == size ? dtype : 0;
    entry->is_undecoded = !entry->dtype && is_one_of(kind, "Vfc");
    entry->stored_size = size;

    if (kind == 'U') {
        entry->type = "unicode";
        entry->string_encoding = SEC_UTF32_STRING;
        entry->stored_size = size * (int64_t)sizeof(uint32_t); /* its size counts characters */
    } else if (kind == 'S') {
        entry->type = "string";
        entry->string_encoding = SEC_BYTE_STRING;
    } else if (kind == 'M' || kind == 'm') {
        entry->type = "time";
        entry->layout = sec_pool_print(&file->pool, "%.*s", (int)strcspn(text, QUOTES), text); /* has the unit */
    } else {
        entry->type = "opaque";
    }
    return 0;
}

/* Describes the elements by the value of the key "descr". */
static int parse_type(sec_file *file, const char *text, sec_entry *entry) {
    if (strstr(text, "'|O'")) {
        entry->type = "object";
        entry->problem =
            "its elements are pickled Python objects, which are not read; save numeric arrays, or use torch.save";
        return 0;
    }

    if (*text == '[') {
        parse_record_type(file, text, entry);
        return 0;
    }

    if (!is_one_of(*text, QUOTES)) return SEC_FAIL("its header has no descr");
    return sec_npy_describe_type(file, text + 1, entry);
}

/* Completes an entry from the text of its header, checks that its elements fit in `size` bytes, and adds it. */
static int add_from_header(sec_file *file, const char *header, int64_t size, sec_entry entry) {
    int64_t shape[SEC_MAX_FILE_RANK];
    entry.shape = shape;
    SEC_TRY(parse_shape(find_value(header, "shape"), shape, &entry.rank));
    SEC_TRY(parse_type(file, find_value(header, "descr"), &entry));

    const char fortran_order = *find_value(header, "fortran_order"); /* the first letter of True or False */
    if (!is_one_of(fortran_order, "TF")) return SEC_FAIL("its header has no fortran_order");
    entry.is_column_major = fortran_order == 'T';

    int64_t count;
    if (!sec_shape_count(shape, entry.rank, &count))
        return SEC_FAIL("its header claims more elements than can be counted");
    if (entry.stored_size == 0 && count > 0) entry.stored_size = SEC_MAX(1, (size - entry.offset) / count);

    const double data_end = (double)entry.offset + (double)count * (double)entry.stored_size;
    if (data_end > (double)size && !entry.problem) return sec_fail_truncated(size, data_end);
    return sec_file_add(file, entry);
}

/* Reads what stands before the header, and gives the header's offset and length. It reads no byte twice, since going
 * back in a member of an archive is costly. */
static int locate_header(sec_byte_source source, int64_t size, int64_t *offset, int64_t *length) {
    unsigned char prefix[HEADER_OFFSET_V2];
    if (size < (int64_t)sizeof prefix) return sec_fail_truncated(size, SMALLEST_FILE_SIZE);

    SEC_TRY(source.read(source.context, 0, prefix, HEADER_OFFSET_V1));
    if (memcmp(prefix, MAGIC, strlen(MAGIC)) != 0) return SEC_FAIL("it is not an npy array");

    const int version = prefix[VERSION_OFFSET];
    if (version < 1 || version > 3)
        return SEC_FAIL("it has version %d of the npy format, and versions 1 to 3 are read", version);

    const int prefix_size = version == 1 ? HEADER_OFFSET_V1 : HEADER_OFFSET_V2;
    const size_t unread = (size_t)prefix_size - HEADER_OFFSET_V1;
    SEC_TRY(source.read(source.context, HEADER_OFFSET_V1, prefix + HEADER_OFFSET_V1, unread));

    *offset = prefix_size;
    *length = (int64_t)sec_little_endian(prefix + LENGTH_OFFSET, prefix_size - LENGTH_OFFSET);
    if (*offset + *length > size) return sec_fail_truncated(size, (double)(*offset + *length));
    if (*length > MAX_HEADER_SIZE) return SEC_FAIL("its header is larger than 1 MiB");
    return 0;
}

int sec_npy_add(sec_file *file, sec_byte_source source, int64_t size, const char *name, int64_t container) {
    int64_t header_offset = 0;
    int64_t header_length = 0;
    SEC_TRY(locate_header(source, size, &header_offset, &header_length));

    char *header = calloc((size_t)header_length + 1, 1);
    if (!header) return SEC_FAIL("out of memory");

    const sec_entry entry = {.name = name, .container = container, .offset = header_offset + header_length};
    int status = source.read(source.context, header_offset, header, (size_t)header_length);
    if (status == 0) status = add_from_header(file, header, size, entry);
    free(header);
    return status;
}

/* A file that ends inside the magic string is recognised too, so that it is reported as truncated. */
static bool recognises(const sec_file *file, const unsigned char *head) {
    return memcmp(head, MAGIC, SEC_MIN((size_t)file->size, strlen(MAGIC))) == 0;
}

static int open_file(sec_file *file) {
    file->is_nameless = true;
    return sec_npy_add(file, sec_file_source(&file->descriptor), file->size, "array", 0);
}

static int read_box(sec_cursor *cursor, const sec_box *box, void *values) {
    return sec_raw_read(cursor->entry, sec_file_source(&cursor->file->descriptor), box, values);
}

static int read_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts) {
    return sec_raw_texts(cursor->entry, sec_file_source(&cursor->file->descriptor), box, pool, texts);
}

const sec_format sec_npy_format = {
    .recognises = recognises,
    .open = open_file,
    .read = read_box,
    .read_texts = read_texts,
    .is_concurrent = true,
};
