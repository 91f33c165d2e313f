/* Describes the shape and the elements of a dataset. */
#include "store/hdf5/dataset.h"

#include "core/text.h"
#include "store/hdf5/attributes.h"
#include "store/hdf5/storage.h"
#include "store/hdf5/types.h"

/* An enum is described by the names of its values from 0 up to this. */
enum { ENUM_VALUES_LISTED = 256 };

void sec_h5_record_failure(sec_file *file, sec_entry *entry) {
    sec_h5_fail();
    entry->problem = sec_pool_print(&file->pool, "%s", sec_message());
}

/* Returns the dtype that a dataset's attribute "dtype" names, or 0. Keras 3 stores a type that HDF5 lacks as opaque
 * bytes, and names it so. */
static secant_dtype dtype_from_attribute(sec_file *file, hid_t dataset) {
    if (H5Aexists(dataset, "dtype") <= 0) return 0;
    const hid_t attribute = H5Aopen(dataset, "dtype", H5P_DEFAULT);
    if (attribute < 0) return 0;

    const char *name = NULL;
    const int status = sec_h5_attribute_text(file, attribute, &file->pool, &name);
    sec_h5_release(attribute);
    return status == 0 ? sec_dtype_named(name) : 0;
}

/* Returns whether an opaque type has a tag, by which its writer says what the bytes are. */
static bool has_tag(hid_t type) {
    char *tag = H5Tget_tag(type);
    const bool is_tagged = tag && tag[0];
    H5free_memory(tag);
    return is_tagged;
}

/* Gives opaque elements the dtype that the file or the user names for them, if it has their size. */
static void describe_opaque(sec_file *file, hid_t dataset, hid_t type, sec_entry *entry) {
    const int64_t size = entry->stored_size;
    secant_dtype dtype = dtype_from_attribute(file, dataset);
    if (!dtype) dtype = sec_file_opaque_dtype(file);
    if (sec_dtype(dtype)->size == size) entry->dtype = dtype;

    const bool has_size_of_a_float = size <= (int64_t)sizeof(double) && (size & (size - 1)) == 0;
    entry->is_undecoded = !entry->dtype && has_size_of_a_float && !has_tag(type);
}

/* Returns the names of an enum of at most 8 bytes, as "RED=0, GREEN=1". */
static const char *list_enum_names(hid_t type, sec_pool *pool) {
    const hid_t base_type = H5Tget_super(type);
    char list[1024] = "";

    for (int number = 0; number < ENUM_VALUES_LISTED; number++) {
        int64_t value[2] = {number, 0}; /* converted in place, to the enum's own size and byte order */
        char name[64];
        if (H5Tconvert(H5T_NATIVE_INT64, base_type, 1, value, NULL, H5P_DEFAULT) < 0) continue;
        if (H5Tenum_nameof(type, value, name, sizeof name) < 0) continue;

        SEC_APPEND(list, "%s%s=%d", list[0] ? ", " : "", name, number);
    }

    sec_h5_release(base_type);
    return sec_pool_print(pool, "%s", list);
}

/* Appends the axes of an array type to the entry's shape, so that an element is one number of the array. */
static void append_array_axes(hid_t type, int64_t *shape, sec_entry *entry) {
    hsize_t sizes[H5S_MAX_RANK];
    const int array_rank = H5Tget_array_dims2(type, sizes);
    if (entry->rank + array_rank > SEC_MAX_FILE_RANK) {
        entry->problem = "it has more than 32 axes";
        return;
    }

    for (int axis = 0; axis < array_rank; axis++) {
        shape[entry->rank++] = (int64_t)sizes[axis];
        entry->stored_size /= (int64_t)SEC_MAX(sizes[axis], 1);
    }
}

static void describe_elements(sec_file *file, hid_t dataset, hid_t type, int64_t *shape, sec_entry *entry) {
    const sec_h5_element element = sec_h5_classify(type);
    sec_h5_release(element.memory_type);

    entry->dtype = element.dtype;
    entry->is_byte_swapped = element.is_byte_swapped;
    entry->type = sec_h5_class_name(type);
    entry->stored_size = (int64_t)H5Tget_size(type);
    entry->holds_floats = !entry->dtype && H5Tdetect_class(type, H5T_FLOAT) > 0;

    const H5T_class_t type_class = H5Tget_class(type);
    if (type_class == H5T_ARRAY && entry->dtype) append_array_axes(type, shape, entry);
    if (type_class == H5T_OPAQUE) describe_opaque(file, dataset, type, entry);
    if (type_class == H5T_ENUM && entry->dtype != SECANT_BOOL && entry->stored_size <= (int64_t)sizeof(int64_t))
        entry->layout = list_enum_names(type, &file->pool);
}

/* Fills in the shape of a dataspace, and returns its rank, or a negative number if the library fails. A null dataspace,
 * which has no elements at all, gets the shape [0]. */
static int read_shape(hid_t space, int64_t *shape) {
    hsize_t sizes[H5S_MAX_RANK];
    const int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    if (rank == 0 && H5Sget_simple_extent_type(space) == H5S_NULL) {
        shape[0] = 0;
        return 1;
    }

    for (int axis = 0; axis < rank; axis++) shape[axis] = (int64_t)sizes[axis];
    return rank;
}

static bool has_empty_axis(const int64_t *shape, int rank) {
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] == 0) return true;
    return false;
}

int sec_h5_add_dataset(sec_file *file, hid_t dataset, sec_entry entry) {
    int64_t shape[SEC_MAX_FILE_RANK] = {0};
    entry.shape = shape;

    const hid_t type = H5Dget_type(dataset);
    const hid_t space = H5Dget_space(dataset);
    const hid_t creation = H5Dget_create_plist(dataset);
    const bool is_open = type >= 0 && space >= 0 && creation >= 0;
    const int rank = is_open ? read_shape(space, shape) : -1;

    if (rank < 0) {
        sec_h5_record_failure(file, &entry);
    } else {
        entry.rank = rank;
        entry.dataspace_rank = rank;
        describe_elements(file, dataset, type, shape, &entry);
        sec_h5_describe_storage(file, dataset, creation, &entry);
        if (has_empty_axis(shape, rank)) entry.is_unwritten = false; /* there was nothing to write */
    }

    sec_h5_release(creation);
    sec_h5_release(space);
    sec_h5_release(type);
    return sec_file_add(file, entry);
}
