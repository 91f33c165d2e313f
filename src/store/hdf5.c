/* The HDF5 format: opening a file, and reading its datasets. An entry's `part` is the rank of its dataspace; any
 * further axes are those of an array type. */
#include "store/h5.h"
#include "store/raw.h"

#include <search.h>
#include <stdlib.h>

enum { METADATA_CACHE = 1 << 21, MOST_ELEMENT_BYTES = 1 << 28 };

/* A user block of 512 bytes, or of a greater power of two, may stand before the signature. */
static bool recognises(const sec_file *file, const unsigned char *head) {
    static const char signature[] = "\211HDF\r\n\032\n";
    char found[8];
    if (memcmp(head, signature, (size_t)SEC_MIN(8, file->size)) == 0) return true;
    for (int64_t at = 512; at + 8 <= file->size; at *= 2)
        if (!sec_read_at(file->descriptor, at, found, 8) && memcmp(found, signature, 8) == 0) return true;
    return false;
}

static herr_t refuse_link(const char *file, const char *group, const char *other, const char *object, unsigned *flags,
                          hid_t access, void *context) {
    (void)file, (void)group, (void)other, (void)object, (void)flags, (void)access, (void)context;
    return -1;
}

/* The library's cache counts objects by their size on disk, and holds many times that. */
static void limit_cache(hid_t access) {
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (H5Pget_mdc_config(access, &cache) < 0) return;
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = METADATA_CACHE;
    cache.incr_mode = H5C_incr__off;
    H5Pset_mdc_config(access, &cache);
}

int sec_hdf5_open(sec_file *file, const char *path) {
    sec_h5 *h5 = file->state = SEC_NEW(&file->pool, sec_h5, 1);
    if (!h5) return SEC_FAILED;
    if (file->size < 48)
        return SEC_FAIL("the file is truncated: it has %d bytes, and should have at least 48", (int)file->size);
    sec_h5_enter(file->path);
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    limit_cache(access);
    h5->links = H5Pcreate(H5P_DATASET_ACCESS);
    if (!file->options.follow) H5Pset_elink_cb(h5->links, refuse_link, NULL);
    H5Pset_efile_prefix(h5->links, "${ORIGIN}");
    h5->file = H5Fopen(path, H5F_ACC_RDONLY, access);
    int status = h5->file < 0 ? sec_h5_fail() : sec_h5_list(file);
    sec_h5_release(access);
    return sec_h5_leave(status);
}

static int open_file(sec_file *file) { return sec_hdf5_open(file, file->path); }

static void keep(void *object) { (void)object; }

static void close_file(sec_file *file) {
    sec_h5 *h5 = file->state;
    if (!h5) return;
    sec_h5_enter(file->path);
    sec_h5_release(h5->file);
    sec_h5_release(h5->links);
    tdestroy(h5->seen, keep);
    sec_h5_leave(0);
}

typedef struct {
    hid_t dataset, type, space;
} reading;

/* A chunk that is read in several boxes must stay in the cache between them. */
static int open_dataset(sec_cursor *cursor, reading *r) {
    const sec_h5 *h5 = cursor->file->state;
    sec_entry entry = *cursor->entry;
    hsize_t chunk[H5S_MAX_RANK];
    if ((r->dataset = H5Dopen2(h5->file, entry.name, h5->links)) < 0) return sec_h5_fail();
    const hid_t creation = H5Dget_create_plist(r->dataset), stored = H5Dget_type(r->dataset);
    double bytes = (double)H5Tget_size(stored);
    const bool chunked =
        H5Pget_layout(creation) == H5D_CHUNKED && H5Pget_chunk(creation, (int)entry.part, chunk) == entry.part;
    for (int axis = 0; chunked && axis < entry.part; axis++)
        bytes *= (double)(cursor->grain[axis] = (int64_t)chunk[axis]);
    for (int64_t axis = entry.part; axis < entry.rank; axis++) cursor->grain[axis] = entry.shape[axis];
    const bool is_filtered = H5Pget_nfilters(creation) > 0;
    r->type = sec_h5_classify(stored, &entry);
    sec_h5_release(stored);
    sec_h5_release(creation);
    if (is_filtered && bytes * 2 > sec_memory_limit()) return SEC_FAIL("one of its chunks is too large for memory");
    if (is_filtered) {
        const hid_t access = H5Pcopy(h5->links);
        H5Pset_chunk_cache(access, 4099, (size_t)SEC_MAX(bytes, 1 << 24), 1);
        sec_h5_release(r->dataset);
        r->dataset = H5Dopen2(h5->file, entry.name, access);
        sec_h5_release(access);
    }
    return r->type < 0 || (r->space = H5Dget_space(r->dataset)) < 0 ? sec_h5_fail() : 0;
}

static int open_cursor(sec_cursor *cursor) {
    if (!(cursor->state = calloc(1, sizeof(reading)))) return SEC_FAIL("out of memory");
    sec_h5_enter(cursor->file->path);
    return sec_h5_leave(open_dataset(cursor, cursor->state));
}

static void close_cursor(sec_cursor *cursor) {
    reading *r = cursor->state;
    sec_h5_enter(cursor->file->path);
    sec_h5_release(r->space);
    sec_h5_release(r->type);
    sec_h5_release(r->dataset);
    free(r);
    sec_h5_leave(0);
}

static int read_into(const sec_cursor *cursor, const sec_box *box, void *to, hid_t *memory) {
    const reading *r = cursor->state;
    const int rank = (int)cursor->entry->part;
    hsize_t start[H5S_MAX_RANK], size[H5S_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        start[axis] = (hsize_t)box->start[axis], size[axis] = (hsize_t)box->size[axis];
    *memory = rank ? H5Screate_simple(rank, size, NULL) : H5Screate(H5S_SCALAR);
    if (rank && H5Sselect_hyperslab(r->space, H5S_SELECT_SET, start, NULL, size, NULL) < 0) return sec_h5_fail();
    if (cursor->entry->is_unwritten)
        memset(to, 0, (size_t)H5Sget_simple_extent_npoints(*memory) * H5Tget_size(r->type));
    return H5Dread(r->dataset, r->type, *memory, r->space, H5P_DEFAULT, to) < 0 ? sec_h5_fail() : 0;
}

static int fetch_from_memory(void *bytes, int64_t offset, void *to, size_t size) {
    return memcpy(to, (char *)bytes + offset, size), 0;
}

/* The library reads an element of an array type only whole, so the box is cut from a copy. */
static int read_arrays(const sec_cursor *cursor, const sec_box *box, void *to, hid_t *memory) {
    const sec_entry *entry = cursor->entry;
    int64_t shape[SEC_MAX_FILE_RANK];
    sec_box inside = *box;
    double bytes = sec_dtype(entry->dtype)->size;
    for (int axis = 0; axis < entry->rank; axis++) {
        bytes *= (double)(shape[axis] = axis < entry->part ? box->size[axis] : entry->shape[axis]);
        if (axis < entry->part) inside.start[axis] = 0;
    }
    void *whole = bytes <= MOST_ELEMENT_BYTES ? malloc((size_t)bytes) : NULL;
    int status = whole ? read_into(cursor, box, whole, memory) : SEC_FAIL("its elements are too large for memory");
    const sec_entry copy = {.rank = entry->rank, .shape = shape, .item = sec_dtype(entry->dtype)->size};
    if (!status) status = sec_raw_read(&copy, (sec_bytes){fetch_from_memory, whole}, &inside, to);
    free(whole);
    return status;
}

static int read_box(sec_cursor *cursor, const sec_box *box, void *to) {
    hid_t memory = -1;
    sec_h5_enter(cursor->file->path);
    int status = (cursor->entry->part < cursor->entry->rank ? read_arrays : read_into)(cursor, box, to, &memory);
    sec_h5_release(memory);
    return sec_h5_leave(status);
}

static int read_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts) {
    const reading *r = cursor->state;
    hid_t memory = -1;
    sec_h5_enter(cursor->file->path);
    const size_t size = H5Tget_size(r->type);
    void *values = (double)size * (double)box->count <= MOST_ELEMENT_BYTES ? calloc((size_t)box->count, size) : NULL;
    int status = values ? read_into(cursor, box, values, &memory) : SEC_FAIL("its elements are too large for memory");
    if (!status) {
        status = sec_h5_texts(cursor->file, r->type, values, box->count, pool, texts);
        H5Dvlen_reclaim(r->type, memory, H5P_DEFAULT, values);
    }
    free(values);
    sec_h5_release(memory);
    return sec_h5_leave(status);
}

const sec_format sec_hdf5_format = {recognises,  open_file,    close_file, sec_h5_notes,
                                    open_cursor, close_cursor, read_box,   read_texts};
