/* Builds an HDF5 file in memory with the library's core driver, and then saves its image. */
#include "store/writer.h"

#include "core/shortage.h"
#include "core/text.h"
#include "store/checksums.h"
#include "store/hdf5/library.h"
#include "store/hdf5/types.h"
#include "store/io.h"
#include "store/replace.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    IMAGE_INCREMENT = 1 << 20, /* the bytes by which the image grows */
    FILE_SIZE_OFFSET = 28      /* where a version 3 superblock holds the end-of-file address */
};

/* The library tries a file's name on disk before it makes the file in memory, so this is one that cannot be there. */
static const char IMPOSSIBLE_PATH[] = "/dev/null/secant";

static void *allocate_image(size_t size, H5FD_file_image_op_t operation, void *writer) {
    (void)operation;
    (void)writer;
    return malloc(size);
}

static void *resize_image(void *image, size_t size, H5FD_file_image_op_t operation, void *writer) {
    (void)operation;
    (void)writer;
    return realloc(image, size);
}

/* Hands the image to the writer when the file is closed. H5Fget_file_image would not do instead: it needs an open file,
 * and gives its superblock with a wrong checksum. */
static herr_t free_or_keep_image(void *image, H5FD_file_image_op_t operation, void *writer) {
    if (operation == H5FD_FILE_IMAGE_OP_FILE_CLOSE)
        ((sec_writer *)writer)->image = image;
    else
        free(image);
    return 0;
}

/* The library asks for copies of the callbacks' context, and later frees them. They are all the one writer. */
static void *copy_context(void *writer) {
    return writer;
}

static herr_t free_context(void *writer) {
    (void)writer;
    return 0;
}

/* Returns a list of creation properties of that class. Times are left out, as they would differ from run to run. */
static hid_t creation_without_times(hid_t property_class) {
    const hid_t creation = H5Pcreate(property_class);
    H5Pset_obj_track_times(creation, false);
    return creation;
}

void sec_writer_open(sec_writer *writer) {
    *writer = (sec_writer){0};
    sec_h5_enter(NULL);

    H5FD_file_image_callbacks_t callbacks = {
        .image_malloc = allocate_image,
        .image_realloc = resize_image,
        .image_free = free_or_keep_image,
        .udata_copy = copy_context,
        .udata_free = free_context,
        .udata = writer,
    };
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_core(access, IMAGE_INCREMENT, false);
    H5Pset_file_image_callbacks(access, &callbacks);
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);

    const hid_t creation = creation_without_times(H5P_FILE_CREATE);
    writer->file = H5Fcreate(IMPOSSIBLE_PATH, H5F_ACC_TRUNC, creation, access);
    if (writer->file < 0) writer->status = sec_h5_fail();

    sec_h5_release(creation);
    sec_h5_release(access);
}

static void write_attribute(sec_writer *writer, hid_t object, const char *name, hid_t type, const void *value) {
    if (writer->status != 0) return;

    const hid_t space = H5Screate(H5S_SCALAR);
    const hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    if (attribute < 0 || H5Awrite(attribute, type, value) < 0) writer->status = sec_h5_fail();

    sec_h5_release(attribute);
    sec_h5_release(space);
}

/* Adds a string attribute to the object whose name is `owner`. The string has a fixed length, which puts it in metadata
 * that HDF5 checksums; one of variable length would lie outside that. */
static void add_text_attribute(sec_writer *writer, hid_t object, const char *owner, const char *name,
                               const char *value) {
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, SEC_MAX(strlen(value), 1));
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    H5Tset_cset(type, H5T_CSET_UTF8);
    write_attribute(writer, object, name, type, value);
    sec_h5_release(type);

    writer->root_hash += sec_root_hash_of_attribute(owner, name, value);
}

/* Adds a number as an attribute of the root. The root hash covers it as the text that the reader will give. */
static void add_number_attribute(sec_writer *writer, const char *name, secant_dtype dtype, const void *value) {
    const hid_t type = sec_h5_type_of(dtype);
    write_attribute(writer, writer->file, name, type, value);
    sec_h5_release(type);

    char text[64] = "";
    sec_append_element(text, sizeof text, value, dtype);
    writer->root_hash += sec_root_hash_of_attribute("", name, text);
}

void sec_writer_text(sec_writer *writer, const char *name, const char *value) {
    add_text_attribute(writer, writer->file, "", name, value);
}

void sec_writer_tensor_text(sec_writer *writer, const char *tensor_name, const char *name, const char *value) {
    if (writer->status != 0) return;

    const hid_t dataset = H5Dopen2(writer->file, tensor_name, H5P_DEFAULT);
    add_text_attribute(writer, dataset, tensor_name, name, value);
    sec_h5_release(dataset);
}

void sec_writer_integer(sec_writer *writer, const char *name, int64_t value) {
    add_number_attribute(writer, name, SECANT_I64, &value);
}

void sec_writer_real(sec_writer *writer, const char *name, double value) {
    add_number_attribute(writer, name, SECANT_F64, &value);
}

/* Makes the groups on the path of a dataset. Groups that the library made by itself would record the time. */
static void create_parent_groups(hid_t file, const char *name) {
    const hid_t creation = creation_without_times(H5P_GROUP_CREATE);

    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        char group[1024];
        SEC_PRINT(group, "%.*s", (int)(slash - name), name);
        if (H5Lexists(file, group, H5P_DEFAULT) == 0)
            sec_h5_release(H5Gcreate2(file, group, H5P_DEFAULT, creation, H5P_DEFAULT));
    }
    sec_h5_release(creation);
}

static hid_t dataspace_of(const secant_tensor *tensor) {
    if (tensor->rank == 0) return H5Screate(H5S_SCALAR);

    hsize_t shape[SECANT_MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++) shape[axis] = (hsize_t)tensor->shape[axis];
    return H5Screate_simple(tensor->rank, shape, NULL);
}

static bool write_elements(hid_t dataset, hid_t type, const secant_tensor *tensor) {
    if (secant_count(tensor) == 0) return true;
    return H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, tensor->data) >= 0;
}

void sec_writer_tensor(sec_writer *writer, const char *name, secant_tensor tensor) {
    if (writer->status != 0) return;

    create_parent_groups(writer->file, name);
    const hid_t space = dataspace_of(&tensor);
    const hid_t type = sec_h5_type_of(tensor.dtype);
    const hid_t creation = creation_without_times(H5P_DATASET_CREATE);
    const hid_t dataset = H5Dcreate2(writer->file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    if (dataset < 0 || !write_elements(dataset, type, &tensor)) writer->status = sec_h5_fail();

    char checksum[SEC_HASH_TEXT_SIZE];
    sec_hash_text(XXH3_64bits(tensor.data, sec_tensor_bytes(&tensor)), checksum);
    add_text_attribute(writer, dataset, name, SEC_CHECKSUM_ATTRIBUTE, checksum);
    writer->root_hash += sec_root_hash_of_tensor(name, sec_dtype(tensor.dtype)->name, tensor.shape, tensor.rank);

    sec_h5_release(dataset);
    sec_h5_release(creation);
    sec_h5_release(type);
    sec_h5_release(space);
}

void sec_writer_doubles(sec_writer *writer, const char *name, secant_tensor tensor, const double *values) {
    tensor.data = malloc(sec_tensor_bytes(&tensor));
    if (!tensor.data) {
        writer->status = SEC_FAIL("out of memory");
        return;
    }

    sec_tensor_set(&tensor, values);
    sec_writer_tensor(writer, name, tensor);
    free(tensor.data);
}

void sec_writer_abandon(sec_writer *writer) {
    sec_h5_release(writer->file);
    free(writer->image);
}

/* Closes the file in memory, which hands its image to the writer. */
static void close_file(sec_writer *writer) {
    /* Flushing extends the image to the end of the file. */
    if (writer->status == 0 && H5Fflush(writer->file, H5F_SCOPE_LOCAL) < 0) writer->status = sec_h5_fail();
    if (writer->file <= 0) return;

    const bool is_closed = H5Fclose(writer->file) >= 0;
    if (writer->status == 0 && !is_closed) writer->status = sec_h5_fail();
}

static int save_image(const sec_writer *writer, const char *path) {
    if (writer->status != 0) return SEC_FAIL("cannot write %s: %s", path, sec_message());

    /* The image is longer than the file, since it grows by whole increments. */
    const unsigned char *image = writer->image;
    const uint64_t file_size = sec_little_endian(image + FILE_SIZE_OFFSET, sizeof(uint64_t));
    /* HDF5 does not report every allocation that fails, and a good file is not to be replaced by a doubtful one. */
    if (sec_shortages() > 0) return SEC_FAIL("cannot write %s: out of memory", path);
    return sec_replace_file(path, image, file_size);
}

int sec_writer_finish(sec_writer *writer, const char *path) {
    char root_hash[SEC_HASH_TEXT_SIZE];
    sec_hash_text(writer->root_hash, root_hash);
    sec_writer_text(writer, SEC_ROOT_HASH_ATTRIBUTE, root_hash);
    close_file(writer);

    const int status = save_image(writer, path);
    free(writer->image);
    return status;
}
