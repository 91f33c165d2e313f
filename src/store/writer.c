#include "store/writer.h"

#include "core/text.h"
#include "store/h5.h"
#include "store/replace.h"
#include "store/seal.h"

#include <endian.h>
#include <stdlib.h>
#include <xxhash.h>

enum { END_OF_FILE_AT = 28 }; /* in a version 3 superblock */

/* H5Fget_file_image gives an open file's superblock with a wrong checksum, so these keep the image of the closed one.
 */
static void *image_alloc(size_t size, H5FD_file_image_op_t op, void *writer) {
    return (void)op, (void)writer, malloc(size);
}

static void *image_resize(void *image, size_t size, H5FD_file_image_op_t op, void *writer) {
    return (void)op, (void)writer, realloc(image, size);
}

static herr_t image_free(void *image, H5FD_file_image_op_t op, void *writer) {
    if (op == H5FD_FILE_IMAGE_OP_FILE_CLOSE) return ((sec_writer *)writer)->image = image, 0;
    return free(image), 0;
}

static void *share(void *writer) { return writer; }
static herr_t unshare_writer(void *writer) { return (void)writer, 0; }

void sec_writer_open(sec_writer *writer) {
    H5FD_file_image_callbacks_t callbacks = {image_alloc, NULL,           image_resize, image_free,
                                             share,       unshare_writer, writer};
    *writer = (sec_writer){0};
    sec_h5_enter(NULL);
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_fapl_core(access, 1 << 20, false);
    H5Pset_file_image_callbacks(access, &callbacks);
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
    H5Pset_obj_track_times(creation, false);
    /* The library first tries the name on disk, so it is one that cannot be there. */
    if ((writer->file = H5Fcreate("/dev/null/secant", H5F_ACC_TRUNC, creation, access)) < 0)
        writer->status = sec_h5_fail();
    sec_h5_release(creation);
    sec_h5_release(access);
}

static void put_note(sec_writer *writer, hid_t object, const char *name, hid_t type, const void *value) {
    const hid_t space = H5Screate(H5S_SCALAR);
    const hid_t attribute = writer->status ? -1 : H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    if (!writer->status && (attribute < 0 || H5Awrite(attribute, type, value) < 0)) writer->status = sec_h5_fail();
    sec_h5_release(attribute);
    sec_h5_release(space);
}

/* A string of fixed length lies in checksummed metadata; one of variable length would not. */
static void put_text(sec_writer *writer, hid_t object, const char *owner, const char *name, const char *value) {
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, SEC_MAX(strlen(value), 1));
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    H5Tset_cset(type, H5T_CSET_UTF8);
    put_note(writer, object, name, type, value);
    writer->hash += sec_seal_note(owner, name, value);
    sec_h5_release(type);
}

static void put_number(sec_writer *writer, const char *name, secant_dtype dtype, const void *value) {
    char text[64] = "";
    const hid_t type = sec_h5_type_of(dtype);
    put_note(writer, writer->file, name, type, value);
    sec_append_element(text, sizeof text, value, dtype);
    writer->hash += sec_seal_note("", name, text);
    sec_h5_release(type);
}

void sec_writer_text(sec_writer *writer, const char *name, const char *value) {
    put_text(writer, writer->file, "", name, value);
}

void sec_writer_integer(sec_writer *writer, const char *name, int64_t value) {
    put_number(writer, name, SEC_I64, &value);
}
void sec_writer_real(sec_writer *writer, const char *name, double value) {
    put_number(writer, name, SECANT_F64, &value);
}

/* Groups that the library makes by itself would record the time. */
static void make_groups(sec_writer *writer, const char *name) {
    const hid_t creation = H5Pcreate(H5P_GROUP_CREATE);
    char path[1024];
    H5Pset_obj_track_times(creation, false);
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        SEC_PRINT(path, "%.*s", (int)(slash - name), name);
        if (H5Lexists(writer->file, path, H5P_DEFAULT) == 0)
            sec_h5_release(H5Gcreate2(writer->file, path, H5P_DEFAULT, creation, H5P_DEFAULT));
    }
    sec_h5_release(creation);
}

void sec_writer_tensor(sec_writer *writer, const char *name, secant_tensor tensor) {
    hsize_t shape[SECANT_MAX_RANK];
    char checksum[SEC_HASH_TEXT];
    if (writer->status) return;
    for (int axis = 0; axis < tensor.rank; axis++) shape[axis] = (hsize_t)tensor.shape[axis];
    make_groups(writer, name);
    const hid_t space = tensor.rank ? H5Screate_simple(tensor.rank, shape, NULL) : H5Screate(H5S_SCALAR);
    const hid_t type = sec_h5_type_of(tensor.dtype), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(creation, false);
    const hid_t dataset = H5Dcreate2(writer->file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    if (dataset < 0 ||
        (secant_count(&tensor) && H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, tensor.data) < 0))
        writer->status = sec_h5_fail();
    sec_hash_text(XXH3_64bits(tensor.data, sec_tensor_bytes(&tensor)), checksum);
    put_text(writer, dataset, name, SEC_CHECKSUM, checksum);
    writer->hash += sec_seal_tensor(name, sec_dtype(tensor.dtype)->name, tensor.shape, tensor.rank);
    sec_h5_release(dataset);
    sec_h5_release(creation);
    sec_h5_release(type);
    sec_h5_release(space);
}

void sec_writer_doubles(sec_writer *writer, const char *name, secant_tensor tensor, const double *values) {
    tensor.data = malloc(sec_tensor_bytes(&tensor));
    if (tensor.data)
        sec_tensor_set(&tensor, values);
    else
        writer->status = SEC_FAIL("out of memory");
    sec_writer_tensor(writer, name, tensor);
    free(tensor.data);
}

void sec_writer_abandon(sec_writer *writer) {
    sec_h5_release(writer->file);
    free(writer->image);
}

int sec_writer_finish(sec_writer *writer, const char *path) {
    char hash[SEC_HASH_TEXT];
    uint64_t size;
    sec_hash_text(writer->hash, hash);
    sec_writer_text(writer, SEC_ROOT_HASH, hash);
    /* Flushing extends the image to the end of the file. */
    if (!writer->status && H5Fflush(writer->file, H5F_SCOPE_LOCAL) < 0) writer->status = sec_h5_fail();
    if (writer->file > 0 && H5Fclose(writer->file) < 0 && !writer->status) writer->status = sec_h5_fail();
    int status = writer->status ? SEC_FAIL("cannot write %s: %s", path, sec_message()) : 0;
    if (!status) {
        memcpy(&size, (char *)writer->image + END_OF_FILE_AT, sizeof size);
        status = sec_replace_file(path, writer->image, le64toh(size));
    }
    free(writer->image);
    return status;
}
