/* Prints a value by recursion over its type: [1, 2] for a list, {a: 1, b: "x"} for a compound, -> /g for a
 * reference. */
#include "store/hdf5/value_text.h"

#include "core/text.h"
#include "store/hdf5/state.h"
#include "store/hdf5/types.h"
#include "store/watchdog.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const sec_file *file;
    FILE *out;
    int depth; /* the lists and compounds around the value; inside any, strings are quoted */
} value_printer;

static int print_value(value_printer printer, hid_t type, const char *value);

static value_printer one_level_deeper(value_printer printer) {
    printer.depth++;
    return printer;
}

/* Returns the dtype of a native integer or float type, or 0 if no dtype has its bytes. */
static secant_dtype number_dtype(hid_t type) {
    const H5T_class_t type_class = H5Tget_class(type);
    if (type_class != H5T_INTEGER && type_class != H5T_FLOAT) return 0;

    const sec_h5_element element = sec_h5_classify(type);
    sec_h5_release(element.memory_type);
    return H5Tget_size(type) == (size_t)sec_dtype(element.dtype)->size ? element.dtype : 0;
}

/* Prints a number. The two zeros print alike, so that their texts compare as equal. */
static void print_number(FILE *out, secant_dtype dtype, const char *value) {
    long double aligned; /* a member of a compound may lie at any address */
    memcpy(&aligned, value, (size_t)sec_dtype(dtype)->size);

    char text[64] = "";
    sec_append_element(text, sizeof text, &aligned, dtype);
    fputs(strcmp(text, "-0") == 0 ? "0" : text, out);
}

static void print_number_or_bytes(FILE *out, hid_t type, const char *value) {
    const secant_dtype dtype = number_dtype(type);
    if (dtype) {
        print_number(out, dtype, value);
        return;
    }

    const size_t size = H5Tget_size(type);
    fputs("0x", out);
    for (size_t i = 0; i < size; i++) fprintf(out, "%02x", (unsigned char)value[i]);
}

static int print_list(value_printer printer, hid_t type, const char *values, size_t count) {
    const size_t size = H5Tget_size(type);
    const secant_dtype dtype = number_dtype(type); /* found once, since a list of numbers may be long */

    fputc('[', printer.out);
    for (size_t i = 0; i < count; i++) {
        if (i > 0) fputs(", ", printer.out);
        if (dtype)
            print_number(printer.out, dtype, values + i * size);
        else
            SEC_TRY(print_value(one_level_deeper(printer), type, values + i * size));
        sec_file_progress++;
    }
    fputc(']', printer.out);
    return 0;
}

/* Returns the length of a string of fixed size, without its padding. */
static size_t fixed_string_length(hid_t type, const char *characters) {
    size_t length = H5Tget_size(type);
    const H5T_str_t padding = H5Tget_strpad(type);
    if (padding == H5T_STR_NULLTERM) return strnlen(characters, length);

    const char pad = padding == H5T_STR_SPACEPAD ? ' ' : '\0';
    while (length > 0 && characters[length - 1] == pad) length--;
    return length;
}

static void print_characters(value_printer printer, const char *characters, size_t length) {
    const bool is_quoted = printer.depth > 0;
    if (is_quoted) fputc('"', printer.out);

    for (size_t i = 0; i < length; i++) {
        const char character = characters[i];
        if (character == '\0')
            fputs("\\0", printer.out);
        else if (is_quoted && (character == '"' || character == '\\'))
            fprintf(printer.out, "\\%c", character);
        else
            fputc(character, printer.out);
    }

    if (is_quoted) fputc('"', printer.out);
}

static void print_string(value_printer printer, hid_t type, const char *value) {
    if (H5Tis_variable_str(type) > 0) {
        const char *characters; /* the value is a pointer to them, which may be NULL */
        memcpy((void *)&characters, value, sizeof characters);
        print_characters(printer, characters, characters ? strlen(characters) : 0);
    } else {
        print_characters(printer, value, fixed_string_length(type, value));
    }
}

static int print_member(value_printer printer, hid_t compound, unsigned member, const char *value) {
    char *name = H5Tget_member_name(compound, member);
    fprintf(printer.out, "%s: ", name ? name : "");
    H5free_memory(name);

    const hid_t type = H5Tget_member_type(compound, member);
    const int status = print_value(printer, type, value + H5Tget_member_offset(compound, member));
    sec_h5_release(type);
    return status;
}

static int print_compound(value_printer printer, hid_t type, const char *value) {
    const int members = H5Tget_nmembers(type);

    fputc('{', printer.out);
    for (int member = 0; member < members; member++) {
        if (member > 0) fputs(", ", printer.out);
        SEC_TRY(print_member(one_level_deeper(printer), type, (unsigned)member, value));
    }
    fputc('}', printer.out);
    return 0;
}

/* Prints the name of an enum's value, or else its number. */
static int print_enum(value_printer printer, hid_t type, hid_t base_type, const char *value) {
    char name[256];
    if (H5Tenum_nameof(type, value, name, sizeof name) < 0) return print_value(printer, base_type, value);

    fputs(name, printer.out);
    return 0;
}

static int print_with_base_type(value_printer printer, hid_t type, hid_t base_type, const char *value) {
    if (base_type < 0) return sec_h5_fail();
    const size_t base_size = H5Tget_size(base_type);
    if (base_size == 0) return sec_h5_fail();

    const H5T_class_t type_class = H5Tget_class(type);
    if (type_class == H5T_ENUM) return print_enum(printer, type, base_type, value);
    if (type_class == H5T_ARRAY) return print_list(printer, base_type, value, H5Tget_size(type) / base_size);

    hvl_t sequence;
    memcpy(&sequence, value, sizeof sequence);
    return print_list(printer, base_type, sequence.p, sequence.len);
}

/* Prints a value of a type that is derived from a base type: an array, a sequence of variable length, or an enum. */
static int print_derived(value_printer printer, hid_t type, const char *value) {
    const hid_t base_type = H5Tget_super(type);
    const int status = print_with_base_type(printer, type, base_type, value);
    sec_h5_release(base_type);
    return status;
}

/* Prints a selection as its points, or as the first and the last corner of each of its blocks. */
static int print_selection(FILE *out, hid_t region) {
    const H5S_sel_type kind = H5Sget_select_type(region);
    if (kind == H5S_SEL_ALL || kind == H5S_SEL_NONE) return fputs(kind == H5S_SEL_ALL ? " all" : " none", out) < 0;

    const bool has_points = kind == H5S_SEL_POINTS;
    const int rank = H5Sget_simple_extent_ndims(region);
    const hssize_t count = has_points ? H5Sget_select_elem_npoints(region) : H5Sget_select_hyper_nblocks(region);
    if (rank < 0 || count < 0) return sec_h5_fail();

    for (hsize_t k = 0; k < (hsize_t)count; k++) {
        hsize_t corners[2 * H5S_MAX_RANK];
        const herr_t got = has_points ? H5Sget_select_elem_pointlist(region, k, 1, corners)
                                      : H5Sget_select_hyper_blocklist(region, k, 1, corners);
        if (got < 0) return sec_h5_fail();

        for (int axis = 0; axis < rank; axis++) {
            fprintf(out, "%s%llu", axis == 0 ? " [" : ", ", (unsigned long long)corners[axis]);
            if (!has_points) fprintf(out, ":%llu", (unsigned long long)corners[rank + axis] + 1);
        }
        fputc(']', out);
    }
    return 0;
}

static int print_region(value_printer printer, const char *value) {
    static const hdset_reg_ref_t nothing = {0};
    if (memcmp(value, nothing, sizeof nothing) == 0) return fputs("-> nothing", printer.out) < 0;

    const sec_h5_state *state = printer.file->format_state;
    const hid_t dataset = H5Rdereference2(state->file, H5P_DEFAULT, H5R_DATASET_REGION, value);
    H5O_info_t info;
    const bool is_found = dataset >= 0 && H5Oget_info2(dataset, &info, H5O_INFO_BASIC) >= 0;
    sec_h5_release(dataset);

    const char *name = is_found ? sec_h5_name_at(printer.file, info.addr) : NULL;
    if (!name) return SEC_STATUS(SEC_UNSUPPORTED, "it refers to a region of a dataset that has no name");

    const hid_t region = H5Rget_region(state->file, H5R_DATASET_REGION, value);
    if (region < 0) return sec_h5_fail();

    fprintf(printer.out, "-> /%s", name);
    const int status = print_selection(printer.out, region);
    sec_h5_release(region);
    return status;
}

static int print_reference(value_printer printer, hid_t type, const char *value) {
    if (H5Tequal(type, H5T_STD_REF_DSETREG) > 0) return print_region(printer, value);
    if (H5Tequal(type, H5T_STD_REF_OBJ) <= 0) return SEC_STATUS(SEC_UNSUPPORTED, "it holds references of a newer kind");

    hobj_ref_t address;
    memcpy(&address, value, sizeof address);
    const char *name = sec_h5_name_at(printer.file, address);
    if (!name && address != 0) return SEC_STATUS(SEC_UNSUPPORTED, "it refers to an object that has no name");

    if (name)
        fprintf(printer.out, "-> /%s", name);
    else
        fputs("-> nothing", printer.out);
    return 0;
}

static int print_value(value_printer printer, hid_t type, const char *value) {
    if (printer.depth > SEC_H5_MAX_NESTING) return SEC_FAIL("its type is nested more than %d deep", SEC_H5_MAX_NESTING);

    switch (H5Tget_class(type)) {
    case H5T_COMPOUND: return print_compound(printer, type, value);
    case H5T_ARRAY:
    case H5T_VLEN:
    case H5T_ENUM: return print_derived(printer, type, value);
    case H5T_REFERENCE: return print_reference(printer, type, value);
    case H5T_STRING: print_string(printer, type, value); break;
    default: print_number_or_bytes(printer.out, type, value); break;
    }
    return 0;
}

int sec_h5_value_text(const sec_file *file, hid_t type, const void *values, size_t count, sec_pool *pool,
                      const char **text) {
    char *printed = NULL;
    size_t printed_size;
    const value_printer printer = {.file = file, .out = open_memstream(&printed, &printed_size)};
    if (!printer.out) return SEC_FAIL("out of memory");

    const int status = count == 1 ? print_value(printer, type, values) : print_list(printer, type, values, count);
    const bool is_complete = fclose(printer.out) == 0;
    *text = is_complete ? sec_pool_print(pool, "%s", printed) : NULL;
    free(printed);

    return *text ? status : SEC_FAIL("out of memory");
}
