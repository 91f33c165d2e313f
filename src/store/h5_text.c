/* HDF5 values of any type as text, which is how attributes and elements that are not numbers are shown and compared. */
#include "core/text.h"
#include "store/h5.h"

#include <stdlib.h>

enum { MOST_BYTES = 1 << 26 };

typedef struct {
    const sec_file *file;
    FILE *out;
    int depth; /* inside an array or a compound, strings are quoted */
} printer;

static int print_value(printer p, hid_t type, const char *value);

/* 0 if the type is not one of our numbers. */
static secant_dtype number_type(hid_t type) {
    sec_entry entry = {0};
    if (H5Tget_class(type) != H5T_INTEGER && H5Tget_class(type) != H5T_FLOAT) return 0;
    sec_h5_release(sec_h5_classify(type, &entry));
    return H5Tget_size(type) == (size_t)sec_dtype(entry.dtype)->size ? entry.dtype : 0;
}

static void print_number(printer p, secant_dtype dtype, size_t size, const char *value) {
    long double aligned;
    char text[64] = "0x";
    if (dtype) *text = 0, sec_append_element(text, sizeof text, memcpy(&aligned, value, size), dtype);
    fputs(strcmp(text, "-0") == 0 ? "0" : text, p.out);
    for (size_t i = 0; !dtype && i < size; i++) fprintf(p.out, "%02x", (unsigned char)value[i]);
}

static int print_list(printer p, hid_t type, const char *values, size_t count) {
    const size_t size = H5Tget_size(type);
    const secant_dtype dtype = number_type(type);
    int status = 0;
    p.depth++;
    fputc('[', p.out);
    for (size_t i = 0; !status && i < count; i++, sec_file_pulse++) {
        if (i) fputs(", ", p.out);
        if (dtype)
            print_number(p, dtype, size, values + i * size);
        else
            status = print_value(p, type, values + i * size);
    }
    fputc(']', p.out);
    return status;
}

static void print_string(printer p, hid_t type, const char *value) {
    size_t length = H5Tget_size(type);
    if (H5Tis_variable_str(type) > 0) {
        const void *stored = value;
        memcpy((void *)&value, stored, sizeof(char *));
        length = value ? strlen(value) : 0;
    } else if (H5Tget_strpad(type) == H5T_STR_NULLTERM) {
        length = strnlen(value, length);
    } else {
        const char pad = H5Tget_strpad(type) == H5T_STR_SPACEPAD ? ' ' : 0;
        while (length && value[length - 1] == pad) length--;
    }
    if (p.depth) fputc('"', p.out);
    for (size_t i = 0; i < length; i++) {
        if (!value[i] || (p.depth && strchr("\"\\", value[i]))) fputc('\\', p.out);
        fputc(value[i] ? value[i] : '0', p.out);
    }
    if (p.depth) fputc('"', p.out);
}

static int print_members(printer p, hid_t type, const char *value) {
    int status = 0;
    p.depth++;
    fputc('{', p.out);
    for (int k = 0; !status && k < H5Tget_nmembers(type); k++) {
        const hid_t member = H5Tget_member_type(type, (unsigned)k);
        char *name = H5Tget_member_name(type, (unsigned)k);
        fprintf(p.out, "%s%s: ", k ? ", " : "", name ? name : "");
        status = print_value(p, member, value + H5Tget_member_offset(type, (unsigned)k));
        H5free_memory(name);
        sec_h5_release(member);
    }
    fputc('}', p.out);
    return status;
}

static int print_derived(printer p, hid_t type, const char *value) {
    const hid_t base = H5Tget_super(type);
    char name[256];
    hvl_t sequence;
    int status = 0;
    if (base < 0 || !H5Tget_size(base)) {
        status = sec_h5_fail();
    } else if (H5Tget_class(type) == H5T_ARRAY) {
        status = print_list(p, base, value, H5Tget_size(type) / H5Tget_size(base));
    } else if (H5Tget_class(type) == H5T_VLEN) {
        memcpy(&sequence, value, sizeof sequence);
        status = print_list(p, base, sequence.p, sequence.len);
    } else if (H5Tenum_nameof(type, value, name, sizeof name) >= 0) {
        fputs(name, p.out);
    } else {
        status = print_value(p, base, value);
    }
    sec_h5_release(base);
    return status;
}

static int print_reference(printer p, hid_t type, const char *value) {
    hobj_ref_t address;
    if (H5Tequal(type, H5T_STD_REF_OBJ) <= 0) return SEC_STATUS(SEC_UNSUPPORTED, "it holds references to regions");
    memcpy(&address, value, sizeof address);
    const char *name = sec_h5_name_at(p.file, address);
    if (!name && address) return SEC_STATUS(SEC_UNSUPPORTED, "it refers to an object that has no name");
    fprintf(p.out, name ? "-> /%s" : "-> nothing%s", name ? name : "");
    return 0;
}

static int print_value(printer p, hid_t type, const char *value) {
    if (p.depth > SEC_MAX_NESTING) return SEC_FAIL("its type is nested more than %d deep", SEC_MAX_NESTING);
    switch (H5Tget_class(type)) {
    case H5T_STRING: return print_string(p, type, value), 0;
    case H5T_COMPOUND: return print_members(p, type, value);
    case H5T_ARRAY:
    case H5T_VLEN:
    case H5T_ENUM: return print_derived(p, type, value);
    case H5T_REFERENCE: return print_reference(p, type, value);
    default: return print_number(p, number_type(type), H5Tget_size(type), value), 0;
    }
}

/* An array of one is its element, since writers differ in which they store. */
static int text_of(const sec_file *file, hid_t type, const char *values, size_t count, sec_pool *pool,
                   const char **text) {
    char *printed = NULL;
    size_t size;
    const printer p = {file, open_memstream(&printed, &size), 0};
    if (!p.out) return SEC_FAIL("out of memory");
    int status = count == 1 ? print_value(p, type, values) : print_list(p, type, values, count);
    if (fclose(p.out) || !(*text = sec_pool_print(pool, "%s", printed))) status = SEC_FAIL("out of memory");
    free(printed);
    return status;
}

int sec_h5_texts(const sec_file *file, hid_t type, const void *values, int64_t count, sec_pool *pool,
                 const char **texts) {
    for (int64_t i = 0; i < count; i++, sec_file_pulse++)
        SEC_TRY(text_of(file, type, (const char *)values + (size_t)i * H5Tget_size(type), 1, pool, &texts[i]));
    return 0;
}

int sec_h5_note(const sec_file *file, hid_t attribute, sec_pool *pool, const char **value) {
    const hid_t stored = H5Aget_type(attribute), space = H5Aget_space(attribute);
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    const hid_t type = H5Tget_native_type(stored, H5T_DIR_ASCEND);
    int status = count < 0 || type < 0 ? sec_h5_fail() : 0;
    if (!status && (double)count * (double)H5Tget_size(type) > MOST_BYTES)
        status = SEC_FAIL("an attribute is larger than 64 MiB");
    char *values = status ? NULL : calloc((size_t)count + 1, H5Tget_size(type));
    if (!status && !values) status = SEC_FAIL("out of memory");
    if (!status && count && H5Aread(attribute, type, values) < 0) status = sec_h5_fail();
    if (!status) {
        status = text_of(file, type, values, (size_t)count, pool, value);
        H5Dvlen_reclaim(type, space, H5P_DEFAULT, values);
    }
    free(values);
    sec_h5_release(type);
    sec_h5_release(space);
    sec_h5_release(stored);
    return status;
}

typedef struct {
    const sec_file *file;
    sec_pool *pool;
    sec_note *notes;
    int64_t count, room;
    int status;
} collection;

static herr_t collect(hid_t object, const char *name, const H5A_info_t *info, void *context) {
    collection *c = context;
    (void)info;
    if (c->count == c->room) return 1;
    sec_note *note = &c->notes[c->count++];
    const hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    c->status = attribute < 0 ? sec_h5_fail() : sec_h5_note(c->file, attribute, c->pool, &note->value);
    if (!c->status && !(note->name = sec_pool_print(c->pool, "%s", name))) c->status = SEC_FAILED;
    sec_h5_release(attribute);
    sec_file_pulse++;
    return c->status != 0;
}

int sec_h5_notes(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_note **notes, int64_t *count) {
    const sec_h5 *h5 = file->state;
    collection c = {.file = file, .pool = pool};
    H5O_info_t info;
    sec_h5_enter(file->path);
    const hid_t object = H5Oopen(h5->file, *entry->name ? entry->name : "/", h5->links);
    if (object < 0 || H5Oget_info2(object, &info, H5O_INFO_NUM_ATTRS) < 0)
        c.status = sec_h5_fail();
    else if (!(c.notes = SEC_NEW(pool, sec_note, c.room = (int64_t)info.num_attrs)))
        c.status = SEC_FAILED;
    if (!c.status && H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, collect, &c) < 0)
        c.status = sec_h5_fail();
    sec_h5_release(object);
    *notes = c.notes;
    *count = c.count;
    return sec_h5_leave(c.status);
}
