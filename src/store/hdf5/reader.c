/* Opens and closes an HDF5 file, and puts the format together from the other files of this folder. */
#include "store/hdf5/reader.h"

#include "store/hdf5/attributes.h"
#include "store/hdf5/elements.h"
#include "store/hdf5/list.h"
#include "store/hdf5/signature.h"
#include "store/hdf5/state.h"

enum {
    SMALLEST_FILE_SIZE = 48, /* the smallest superblock */
    METADATA_CACHE_BYTES = 1 << 21
};

/* Keeps the metadata cache from growing. The library counts the objects in it by their size on disk, and they take many
 * times that in memory. */
static void limit_metadata_cache(hid_t file_access) {
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (H5Pget_mdc_config(file_access, &cache) < 0) return;

    cache.set_initial_size = true;
    cache.initial_size = METADATA_CACHE_BYTES;
    cache.min_size = METADATA_CACHE_BYTES;
    cache.incr_mode = H5C_incr__off;
    H5Pset_mdc_config(file_access, &cache);
}

static herr_t refuse_external_link(const char *parent_file, const char *parent_group, const char *child_file,
                                   const char *child_object, unsigned *flags, hid_t file_access, void *context) {
    (void)parent_file;
    (void)parent_group;
    (void)child_file;
    (void)child_object;
    (void)flags;
    (void)file_access;
    (void)context;
    return -1;
}

/* Returns the properties with which objects are opened. Relative paths of external storage start from the file's
 * folder. */
static hid_t create_object_access(bool follow_links) {
    const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    if (!follow_links) H5Pset_elink_cb(access, refuse_external_link, NULL);
    H5Pset_efile_prefix(access, "${ORIGIN}");
    return access;
}

/* A file in the newer layout is marked while it is open for writing, and stays so if its writer dies. One that is
 * shared with readers (SWMR) opens for them. For any other, the property that h5clear uses clears the mark in memory.
 */
static hid_t open_beside_writer(const char *path, hid_t file_access) {
    const hid_t shared = H5Fopen(path, H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, file_access);
    if (shared >= 0) return shared;

    hbool_t clears = true;
    H5Pset(file_access, "clear_status_flags", &clears);
    return H5Fopen(path, H5F_ACC_RDONLY, file_access);
}

int sec_hdf5_open(sec_file *file, const char *path) {
    sec_h5_state *state = SEC_NEW(&file->pool, sec_h5_state, 1);
    file->format_state = state;
    if (!state) return SEC_FAILED;
    if (file->size < SMALLEST_FILE_SIZE)
        return SEC_FAIL("the file is truncated: it has %d bytes, and should have at least %d", (int)file->size,
                        SMALLEST_FILE_SIZE);

    state->is_at_own_path = path == file->path;
    sec_h5_enter(file->path);
    const hid_t file_access = H5Pcreate(H5P_FILE_ACCESS);
    limit_metadata_cache(file_access);
    state->access = create_object_access(file->options.follow);
    state->file = H5Fopen(path, H5F_ACC_RDONLY, file_access);
    if (state->file < 0 && sec_h5_met_writer()) {
        file->note = "it is open for writing, or its writer died, so only what has been flushed is there";
        state->file = open_beside_writer(path, file_access);
    }

    const int status = state->file < 0 ? sec_h5_fail() : sec_h5_list(file);
    sec_h5_release(file_access);
    sec_h5_leave();
    return status;
}

static int open_file(sec_file *file) {
    return sec_hdf5_open(file, file->path);
}

static void close_file(sec_file *file) {
    if (!file->format_state) return;

    sec_h5_enter(file->path);
    sec_h5_state_release(file->format_state);
    sec_h5_leave();
}

const sec_format sec_hdf5_format = {
    .recognises = sec_h5_recognises,
    .open = open_file,
    .close = close_file,
    .attributes = sec_h5_attributes,
    .open_cursor = sec_h5_open_cursor,
    .close_cursor = sec_h5_close_cursor,
    .read = sec_h5_read,
    .read_texts = sec_h5_read_texts,
};
