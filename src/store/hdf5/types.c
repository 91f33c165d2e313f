/* Recognises the dtypes among HDF5's types by their bit fields, and builds the types that the library lacks. */
#include "store/hdf5/types.h"

#include "core/status.h"

#include <strings.h>

/* A float as IEEE 754 lays it out: from the top, a sign bit, the exponent and the fraction. */
typedef struct {
    secant_dtype dtype;
    size_t exponent_bits;
    size_t fraction_bits;
    size_t exponent_bias;
} float_layout;

static const float_layout float_layouts[] = {
    {.dtype = SECANT_F64, .exponent_bits = 11, .fraction_bits = 52, .exponent_bias = 1023},
    {.dtype = SECANT_F32, .exponent_bits = 8, .fraction_bits = 23, .exponent_bias = 127},
    {.dtype = SECANT_F16, .exponent_bits = 5, .fraction_bits = 10, .exponent_bias = 15},
    {.dtype = SECANT_BF16, .exponent_bits = 8, .fraction_bits = 7, .exponent_bias = 127},
    {.dtype = SECANT_F8E4M3, .exponent_bits = 4, .fraction_bits = 3, .exponent_bias = 7},
    {.dtype = SECANT_F8E5M2, .exponent_bits = 5, .fraction_bits = 2, .exponent_bias = 15},
};

static hid_t create_float_type(const float_layout *layout) {
    const size_t sign_position = layout->exponent_bits + layout->fraction_bits;
    const hid_t type = H5Tcopy(H5T_NATIVE_FLOAT);
    H5Tset_fields(type, sign_position, layout->fraction_bits, layout->exponent_bits, 0, layout->fraction_bits);
    H5Tset_size(type, (sign_position + 1) / 8);
    H5Tset_ebias(type, layout->exponent_bias);
    return type;
}

/* Returns the enum in which h5py stores booleans. */
static hid_t create_boolean_type(void) {
    const hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

hid_t sec_h5_type_of(secant_dtype dtype) {
    if (dtype == SECANT_BOOL) return create_boolean_type();

    const hid_t native[SEC_DTYPE_END] = {
        [SECANT_F64] = H5T_NATIVE_DOUBLE, [SECANT_F32] = H5T_NATIVE_FLOAT, [SEC_WIDE] = H5T_NATIVE_LDOUBLE,
        [SECANT_I8] = H5T_NATIVE_INT8,    [SEC_I16] = H5T_NATIVE_INT16,    [SECANT_I32] = H5T_NATIVE_INT32,
        [SECANT_I64] = H5T_NATIVE_INT64,  [SECANT_U8] = H5T_NATIVE_UINT8,  [SEC_U16] = H5T_NATIVE_UINT16,
        [SEC_U32] = H5T_NATIVE_UINT32,    [SEC_U64] = H5T_NATIVE_UINT64,
    };
    if (native[dtype]) return H5Tcopy(native[dtype]);

    for (int k = 0; k < SEC_COUNT(float_layouts); k++)
        if (float_layouts[k].dtype == dtype) return create_float_type(&float_layouts[k]);
    return -1;
}

const char *sec_h5_class_name(hid_t type) {
    static const char *const names[] = {
        [H5T_INTEGER] = "integer",   [H5T_FLOAT] = "float",         [H5T_TIME] = "time",
        [H5T_STRING] = "string",     [H5T_BITFIELD] = "bitfield",   [H5T_OPAQUE] = "opaque",
        [H5T_COMPOUND] = "compound", [H5T_REFERENCE] = "reference", [H5T_ENUM] = "enum",
        [H5T_VLEN] = "vlen",         [H5T_ARRAY] = "array",
    };
    const int type_class = H5Tget_class(type);
    return type_class >= 0 && type_class < SEC_COUNT(names) ? names[type_class] : "other";
}

/* Returns the dtype that has exactly the bits of a float type, in either byte order; or 0. */
static secant_dtype exact_float_dtype(hid_t type) {
    if (H5Tget_class(type) != H5T_FLOAT || H5Tget_order(type) > H5T_ORDER_BE) return 0;

    size_t sign_position;
    size_t exponent_position;
    size_t exponent_bits;
    size_t fraction_position;
    size_t fraction_bits;
    if (H5Tget_fields(type, &sign_position, &exponent_position, &exponent_bits, &fraction_position, &fraction_bits) < 0)
        return 0;

    const bool has_ieee_order =
        fraction_position == 0 && exponent_position == fraction_bits && sign_position == exponent_bits + fraction_bits;
    const bool has_no_padding = 8 * H5Tget_size(type) == sign_position + 1;
    if (!has_ieee_order || !has_no_padding) return 0;

    for (int k = 0; k < SEC_COUNT(float_layouts); k++) {
        const float_layout *layout = &float_layouts[k];
        const bool has_same_bits = exponent_bits == layout->exponent_bits && fraction_bits == layout->fraction_bits;
        if (has_same_bits && H5Tget_ebias(type) == layout->exponent_bias) return layout->dtype;
    }
    return 0;
}

/* Returns the narrowest dtype that holds an integer, an enum or a bit field; or 0 if none does. */
static secant_dtype integer_dtype(hid_t type) {
    if (H5Tget_precision(type) > 64) return 0;

    const size_t size = H5Tget_size(type);
    const bool is_signed = H5Tget_class(type) != H5T_BITFIELD && H5Tget_sign(type) == H5T_SGN_2;
    if (size <= 1) return is_signed ? SECANT_I8 : SECANT_U8;
    if (size <= 2) return is_signed ? SEC_I16 : SEC_U16;
    if (size <= 4) return is_signed ? SECANT_I32 : SEC_U32;
    return is_signed ? SECANT_I64 : SEC_U64;
}

static bool is_power_of_two(size_t size) {
    return (size & (size - 1)) == 0;
}

static bool has_foreign_byte_order(hid_t type) {
    return H5Tget_order(type) != H5Tget_order(H5T_NATIVE_INT);
}

/* Numbers whose stored bytes are those of the dtype, but for their order. */
static sec_h5_element read_as_stored(hid_t type, secant_dtype dtype) {
    const bool is_byte_swapped = has_foreign_byte_order(type);
    return (sec_h5_element){.dtype = dtype, .is_byte_swapped = is_byte_swapped, .memory_type = H5Tcopy(type)};
}

/* Numbers of an unusual layout, which the library converts to the dtype. */
static sec_h5_element read_converted(secant_dtype dtype) {
    return (sec_h5_element){.dtype = dtype, .memory_type = sec_h5_type_of(dtype)};
}

/* Elements that are not numbers. */
static sec_h5_element read_as_native(hid_t type) {
    return (sec_h5_element){.memory_type = H5Tget_native_type(type, H5T_DIR_ASCEND)};
}

static sec_h5_element classify_float(hid_t type) {
    const secant_dtype dtype = exact_float_dtype(type);
    if (dtype) return read_as_stored(type, dtype);
    return read_converted(H5Tget_size(type) > sizeof(double) ? SEC_WIDE : SECANT_F64);
}

static sec_h5_element classify_integer(hid_t type) {
    const secant_dtype dtype = integer_dtype(type);
    if (!dtype) return read_as_native(type);

    const size_t size = H5Tget_size(type);
    const bool is_standard = is_power_of_two(size) && H5Tget_precision(type) == 8 * size;
    return is_standard ? read_as_stored(type, dtype) : read_converted(dtype);
}

/* The library cannot convert an enum or a bit field to an integer, so one counts as a number only at a standard
 * size. */
static sec_h5_element classify_enum_or_bits(hid_t type) {
    const size_t size = H5Tget_size(type);
    const bool has_standard_size = size <= sizeof(uint64_t) && is_power_of_two(size);
    const secant_dtype dtype = has_standard_size ? integer_dtype(type) : 0;
    return dtype ? read_as_stored(type, dtype) : read_as_native(type);
}

/* Returns whether an enum is the one in which h5py stores booleans. */
static bool is_boolean_enum(hid_t type) {
    if (H5Tget_size(type) != 1 || H5Tget_nmembers(type) != 2) return false;

    signed char false_value = -1;
    signed char true_value = -1;
    if (H5Tenum_valueof(type, "FALSE", &false_value) < 0 || H5Tenum_valueof(type, "TRUE", &true_value) < 0)
        return false;
    return false_value == 0 && true_value == 1;
}

static sec_h5_element classify_enum(hid_t type) {
    if (is_boolean_enum(type)) return (sec_h5_element){.dtype = SECANT_BOOL, .memory_type = H5Tcopy(type)};
    return classify_enum_or_bits(type);
}

static bool member_is_named(hid_t type, unsigned member, const char *short_name, const char *long_name) {
    char *name = H5Tget_member_name(type, member);
    const bool matches = name && (strcasecmp(name, short_name) == 0 || strcasecmp(name, long_name) == 0);
    H5free_memory(name);
    return matches;
}

/* h5py names the parts of a complex number r and i, and MATLAB names them real and imag. */
static bool has_complex_members(hid_t type) {
    return H5Tget_nmembers(type) == 2 && member_is_named(type, 0, "r", "real") && member_is_named(type, 1, "i", "imag");
}

/* Returns a compound with the two member names of `type`, in which both are of `part_type` and lie end to end. */
static hid_t create_packed_complex(hid_t type, hid_t part_type) {
    const size_t part_size = H5Tget_size(part_type);
    const hid_t packed = H5Tcreate(H5T_COMPOUND, 2 * part_size);

    for (unsigned member = 0; member < 2; member++) {
        char *name = H5Tget_member_name(type, member);
        H5Tinsert(packed, name, member * part_size, part_type);
        H5free_memory(name);
    }
    return packed;
}

/* A compound of a real and an imaginary part, both f32 or both f64, is a complex number. */
static sec_h5_element classify_compound(hid_t type) {
    if (!has_complex_members(type)) return read_as_native(type);

    const hid_t real = H5Tget_member_type(type, 0);
    const hid_t imaginary = H5Tget_member_type(type, 1);
    const secant_dtype part = exact_float_dtype(real);
    const bool is_complex = (part == SECANT_F32 || part == SECANT_F64) && part == exact_float_dtype(imaginary);

    sec_h5_element element = {.memory_type = -1};
    if (is_complex) {
        element.dtype = part == SECANT_F32 ? SEC_C64 : SEC_C128;
        element.is_byte_swapped = has_foreign_byte_order(real);
        element.memory_type = create_packed_complex(type, real);
    }
    sec_h5_release(real);
    sec_h5_release(imaginary);

    return element.memory_type >= 0 ? element : read_as_native(type);
}

/* An array of numbers counts as those numbers, with further axes. An array of arrays does not. */
static sec_h5_element classify_array(hid_t type) {
    hsize_t sizes[H5S_MAX_RANK];
    const int rank = H5Tget_array_dims2(type, sizes);
    const hid_t base_type = H5Tget_super(type);

    sec_h5_element base = {.memory_type = -1};
    if (H5Tget_class(base_type) != H5T_ARRAY) base = sec_h5_classify(base_type);

    const bool holds_numbers = base.dtype && base.memory_type >= 0 && rank > 0;
    sec_h5_element array = base;
    array.memory_type = holds_numbers ? H5Tarray_create2(base.memory_type, (unsigned)rank, sizes) : -1;
    sec_h5_release(base.memory_type);
    sec_h5_release(base_type);

    return array.memory_type >= 0 ? array : read_as_native(type);
}

sec_h5_element sec_h5_classify(hid_t type) {
    switch (H5Tget_class(type)) {
    case H5T_FLOAT: return classify_float(type);
    case H5T_INTEGER: return classify_integer(type);
    case H5T_BITFIELD: return classify_enum_or_bits(type);
    case H5T_ENUM: return classify_enum(type);
    case H5T_COMPOUND: return classify_compound(type);
    case H5T_ARRAY: return classify_array(type);
    default: return read_as_native(type);
    }
}
