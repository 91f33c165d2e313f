/* Between HDF5's types and dtypes. Standard types are read as they are stored, since HDF5 converts slowly. */
#include "store/h5.h"

#include <strings.h>

static const struct {
    secant_dtype dtype;
    size_t exponent, fraction, bias;
} floats[] = {{SECANT_F64, 11, 52, 1023}, {SECANT_F32, 8, 23, 127}, {SECANT_F16, 5, 10, 15},
              {SECANT_BF16, 8, 7, 127},   {SEC_F8_E4M3, 4, 3, 7},   {SEC_F8_E5M2, 5, 2, 15}};

static secant_dtype float_dtype(hid_t type) {
    size_t sign, exponent_at, exponent, fraction_at, fraction;
    if (H5Tget_class(type) != H5T_FLOAT || H5Tget_order(type) > H5T_ORDER_BE ||
        H5Tget_fields(type, &sign, &exponent_at, &exponent, &fraction_at, &fraction) < 0)
        return 0;
    for (int k = 0; k < SEC_COUNT(floats); k++)
        if (exponent == floats[k].exponent && fraction == floats[k].fraction && H5Tget_ebias(type) == floats[k].bias &&
            !fraction_at && exponent_at == fraction && sign == exponent + fraction && 8 * H5Tget_size(type) == sign + 1)
            return floats[k].dtype;
    return 0;
}

static secant_dtype integer_dtype(hid_t type) {
    static const secant_dtype dtypes[2][4] = {{SEC_U8, SEC_U16, SEC_U32, SEC_U64},
                                              {SEC_I8, SEC_I16, SECANT_I32, SEC_I64}};
    const size_t size = H5Tget_size(type);
    if (H5Tget_precision(type) > 64) return 0;
    return dtypes[H5Tget_class(type) != H5T_BITFIELD && H5Tget_sign(type) == H5T_SGN_2]
                 [(size > 1) + (size > 2) + (size > 4)];
}

static bool is_named(hid_t type, unsigned k, const char *one, const char *other) {
    char *name = H5Tget_member_name(type, k);
    const bool is_it = name && (strcasecmp(name, one) == 0 || strcasecmp(name, other) == 0);
    H5free_memory(name);
    return is_it;
}

/* h5py names the parts r and i, and MATLAB real and imag. */
static hid_t complex_type(hid_t type, sec_entry *entry) {
    if (H5Tget_nmembers(type) != 2 || !is_named(type, 0, "r", "real") || !is_named(type, 1, "i", "imag")) return -1;
    const hid_t real = H5Tget_member_type(type, 0), imaginary = H5Tget_member_type(type, 1);
    const secant_dtype part = float_dtype(real) == float_dtype(imaginary) ? float_dtype(real) : 0;
    hid_t packed = -1;
    if (part == SECANT_F32 || part == SECANT_F64) {
        entry->dtype = part == SECANT_F32 ? SEC_C64 : SEC_C128;
        entry->swapped = H5Tget_order(real) != H5Tget_order(H5T_NATIVE_INT);
        packed = H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(real));
        for (unsigned k = 0; k < 2; k++) {
            char *name = H5Tget_member_name(type, k);
            H5Tinsert(packed, name, k * H5Tget_size(real), real);
            H5free_memory(name);
        }
    }
    sec_h5_release(real);
    sec_h5_release(imaginary);
    return packed;
}

static bool is_bool(hid_t type) {
    signed char no = 1, yes = 0;
    return H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 && H5Tenum_valueof(type, "FALSE", &no) >= 0 &&
           H5Tenum_valueof(type, "TRUE", &yes) >= 0 && no == 0 && yes == 1;
}

/* An array of numbers is those numbers, with further axes. */
static hid_t array_type(hid_t type, sec_entry *entry) {
    hsize_t sizes[H5S_MAX_RANK];
    sec_entry element = *entry;
    const int rank = H5Tget_array_dims2(type, sizes);
    const hid_t base = H5Tget_super(type),
                read = H5Tget_class(base) == H5T_ARRAY ? -1 : sec_h5_classify(base, &element);
    const hid_t array = read >= 0 && element.dtype && rank > 0 ? H5Tarray_create2(read, (unsigned)rank, sizes) : -1;
    if (array >= 0) *entry = element;
    sec_h5_release(read);
    sec_h5_release(base);
    return array;
}

hid_t sec_h5_classify(hid_t type, sec_entry *entry) {
    static const char *const names[] = {"integer",  "float",     "time", "string", "bitfield", "opaque",
                                        "compound", "reference", "enum", "vlen",   "array"};
    const H5T_class_t class = H5Tget_class(type);
    const size_t size = H5Tget_size(type);
    const bool is_whole = class == H5T_ENUM || class == H5T_BITFIELD; /* numbers, but ones that HDF5 cannot convert */
    entry->type = class >= 0 && (int)class < SEC_COUNT(names) ? names[class] : "other";
    entry->dtype = class == H5T_INTEGER || (is_whole && size <= 8 && !(size & (size - 1))) ? integer_dtype(type)
                                                                                           : float_dtype(type);
    entry->swapped = false;
    if (class == H5T_FLOAT && !entry->dtype) entry->dtype = size > 8 ? SEC_WIDE : SECANT_F64;
    if (class == H5T_ENUM && is_bool(type)) return entry->dtype = SEC_BOOL, H5Tcopy(type);
    if (class == H5T_COMPOUND || class == H5T_ARRAY) {
        const hid_t packed = class == H5T_ARRAY ? array_type(type, entry) : complex_type(type, entry);
        if (packed >= 0) return packed;
    }
    if (!entry->dtype) return H5Tget_native_type(type, H5T_DIR_ASCEND);
    if (class == H5T_FLOAT ? !float_dtype(type)
                           : !is_whole && (H5Tget_precision(type) != 8 * size || (size & (size - 1))))
        return sec_h5_type_of(entry->dtype);
    entry->swapped = H5Tget_order(type) != H5Tget_order(H5T_NATIVE_INT);
    return H5Tcopy(type);
}

hid_t sec_h5_type_of(secant_dtype dtype) {
    const hid_t native[SEC_DTYPE_END] = {
        [SECANT_F64] = H5T_NATIVE_DOUBLE, [SECANT_F32] = H5T_NATIVE_FLOAT, [SEC_WIDE] = H5T_NATIVE_LDOUBLE,
        [SEC_I8] = H5T_NATIVE_INT8,       [SEC_I16] = H5T_NATIVE_INT16,    [SECANT_I32] = H5T_NATIVE_INT32,
        [SEC_I64] = H5T_NATIVE_INT64,     [SEC_U8] = H5T_NATIVE_UINT8,     [SEC_U16] = H5T_NATIVE_UINT16,
        [SEC_U32] = H5T_NATIVE_UINT32,    [SEC_U64] = H5T_NATIVE_UINT64};
    if (native[dtype]) return H5Tcopy(native[dtype]);
    for (int k = 0; k < SEC_COUNT(floats); k++) {
        if (floats[k].dtype != dtype) continue;
        const size_t bits = 1 + floats[k].exponent + floats[k].fraction;
        const hid_t type = H5Tcopy(H5T_NATIVE_FLOAT);
        H5Tset_fields(type, bits - 1, floats[k].fraction, floats[k].exponent, 0, floats[k].fraction);
        H5Tset_size(type, bits / 8);
        H5Tset_ebias(type, floats[k].bias);
        return type;
    }
    return -1;
}
