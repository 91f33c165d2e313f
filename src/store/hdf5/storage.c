/* Checks a dataset's storage before it is read. The library reads data that is absent as zeros, and says nothing. */
#include "store/hdf5/storage.h"

#include "store/io.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_NAME_SIZE = 1024 };

/* Chunks may be compressed or left out, so a chunked dataset is refused only when it is vast and nearly all absent:
 * when it claims more than this many bytes, and more than this many times what the file holds. */
static const double VAST_BYTES = 0x1p36;
static const double MAX_CHUNKED_RATIO = 4096;

/* How a virtual dataset names its own file as a source. */
static const char SAME_FILE[] = ".";

static double claimed_bytes(const sec_entry *entry) {
    double bytes = (double)entry->stored_size;
    for (int axis = 0; axis < entry->rank; axis++) bytes *= (double)(uint64_t)entry->shape[axis];
    return bytes;
}

/* Sets the entry's problem if a file that holds some of its elements is missing, or has fewer than `needed` bytes. */
static void check_source_file(sec_file *file, const char *name, double needed, sec_entry *entry) {
    const bool is_pattern = strchr(name, '%') != NULL; /* it stands for a numbered series of files */
    if (is_pattern || strcmp(name, SAME_FILE) == 0) return;

    sec_pool scratch = {0};
    struct stat info;
    const char *path = sec_path_beside(file->path, name, &scratch);
    const bool exists = path && stat(path, &info) == 0;
    sec_pool_free(&scratch);

    if (!exists) {
        entry->problem = sec_pool_print(&file->pool, "it lies in %s, which is missing", name);
    } else if ((double)info.st_size < needed) {
        entry->problem =
            sec_pool_print(&file->pool, "it lies in %s, which is truncated: it has %lld bytes, and should have %.0f",
                           name, (long long)info.st_size, needed);
    }
}

/* Records that the elements lie in another file, or in several that start with this one. Returns whether to read
 * them. */
static bool mark_as_elsewhere(sec_file *file, const char *name, sec_entry *entry) {
    if (name[0] == '\0') return false;

    entry->target = sec_pool_print(&file->pool, "%s", strcmp(name, SAME_FILE) == 0 ? "other datasets" : name);
    entry->is_external = !file->options.follow;
    return file->options.follow;
}

/* Returns the number of datasets that a virtual dataset is put together from, or 0 for any other dataset. */
static size_t count_virtual_sources(hid_t creation) {
    size_t count = 0;
    if (H5Pget_layout(creation) != H5D_VIRTUAL || H5Pget_virtual_count(creation, &count) < 0) return 0;
    return count;
}

static void describe_virtual_sources(sec_file *file, hid_t creation, size_t count, sec_entry *entry) {
    char name[MAX_NAME_SIZE] = "";
    H5Pget_virtual_filename(creation, 0, name, sizeof name - 1);
    const bool is_followed = mark_as_elsewhere(file, name, entry);
    if (!is_followed) return;

    for (size_t k = 0; k < count; k++) {
        if (H5Pget_virtual_filename(creation, k, name, sizeof name - 1) < 0) return;
        check_source_file(file, name, 0, entry);
    }
}

/* External storage is a list of stretches of raw files, which the elements fill in order. */
static void describe_external_storage(sec_file *file, hid_t creation, int count, sec_entry *entry) {
    char name[MAX_NAME_SIZE] = "";
    H5Pget_external(creation, 0, sizeof name - 1, name, NULL, NULL);
    const bool is_followed = mark_as_elsewhere(file, name, entry);
    if (!is_followed) return;

    double bytes_left = claimed_bytes(entry);
    for (int k = 0; k < count && bytes_left > 0; k++) {
        off_t offset = 0;
        hsize_t size = 0;
        H5Pget_external(creation, (unsigned)k, sizeof name - 1, name, &offset, &size);
        check_source_file(file, name, (double)offset + SEC_MIN((double)size, bytes_left), entry);
        bytes_left -= (double)size;
    }
}

static void check_filters(sec_file *file, hid_t creation, sec_entry *entry) {
    const int count = H5Pget_nfilters(creation);
    for (int k = 0; k < count; k++) {
        char name[MAX_NAME_SIZE] = "";
        unsigned flags;
        const H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)k, &flags, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) > 0) continue;

        entry->problem =
            sec_pool_print(&file->pool,
                           "it needs the HDF5 filter %d (%s), which is not installed; set HDF5_PLUGIN_PATH to a folder "
                           "that has it, as that of the Python package hdf5plugin has zstd, blosc and lz4",
                           filter, name[0] ? name : "unnamed");
    }
}

static void check_claimed_size(sec_file *file, hid_t dataset, hid_t creation, sec_entry *entry) {
    const double claimed = claimed_bytes(entry);
    const double stored = (double)H5Dget_storage_size(dataset);
    const bool is_chunked = H5Pget_layout(creation) == H5D_CHUNKED;
    const double most_believed = is_chunked ? SEC_MAX(VAST_BYTES, MAX_CHUNKED_RATIO * stored) : stored;

    if (claimed > most_believed)
        entry->problem =
            sec_pool_print(&file->pool, "its shape claims %.0f bytes, and the file holds %.0f", claimed, stored);
}

void sec_h5_describe_storage(sec_file *file, hid_t dataset, hid_t creation, sec_entry *entry) {
    const size_t virtual_sources = count_virtual_sources(creation);
    const int external_files = H5Pget_external_count(creation);
    if (virtual_sources > 0)
        describe_virtual_sources(file, creation, virtual_sources, entry);
    else if (external_files > 0)
        describe_external_storage(file, creation, external_files, entry);
    else if (H5Pget_layout(creation) != H5D_COMPACT)
        entry->is_unwritten = H5Dget_storage_size(dataset) == 0;

    if (entry->is_unwritten) return;

    check_filters(file, creation, entry);
    if (entry->dtype && !entry->target) check_claimed_size(file, dataset, creation, entry);
}
