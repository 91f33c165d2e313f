/* Opens a dataset with a chunk cache that suits it, and reads boxes of it as hyperslabs. */
#include "store/hdf5/elements.h"

#include "store/hdf5/state.h"
#include "store/hdf5/types.h"
#include "store/hdf5/value_text.h"
#include "store/raw.h"
#include "store/watchdog.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_BUFFER_BYTES = 1 << 28, /* for a box of arrays, or of elements that are not numbers */
    MIN_CHUNK_CACHE_BYTES = 1 << 24,
    LEAST_PLAIN_ELEMENTS = 1 << 18,
    CHUNK_CACHE_SLOTS = 4099 /* of its hash table; the library asks for a prime */
};

/* The library's policy that evicts first the chunks that have been read whole. */
static const double EVICT_READ_CHUNKS = 1;

/* A cursor's `format_state`. */
typedef struct {
    hid_t dataset;
    hid_t memory_type;
    hid_t file_space;
    int64_t offset; /* of the elements in the file, if the cursor reads them by itself, and so is concurrent */
} dataset_reader;

/* Sets the cursor's grain to the dataset's chunk, if it has one, and to the whole of an array type. Returns the bytes
 * of an unpacked chunk. */
static double set_grain(sec_cursor *cursor, hid_t creation, hid_t stored_type) {
    const sec_entry *entry = cursor->entry;
    const int rank = entry->dataspace_rank;
    for (int axis = rank; axis < entry->rank; axis++) cursor->grain[axis] = entry->shape[axis];

    hsize_t chunk[H5S_MAX_RANK];
    double chunk_bytes = (double)H5Tget_size(stored_type);
    const bool is_chunked = H5Pget_layout(creation) == H5D_CHUNKED && H5Pget_chunk(creation, rank, chunk) == rank;
    if (!is_chunked) return chunk_bytes;

    for (int axis = 0; axis < rank; axis++) {
        cursor->grain[axis] = (int64_t)chunk[axis];
        chunk_bytes *= (double)cursor->grain[axis];
    }
    return chunk_bytes;
}

/* Opens a compressed dataset again, with a cache that holds at least one chunk. A chunk that is read in several boxes
 * would otherwise be inflated for each. */
static int reopen_with_chunk_cache(const sec_cursor *cursor, dataset_reader *reader, double chunk_bytes) {
    /* The library holds a chunk twice while it unpacks it. */
    if (2 * chunk_bytes > sec_memory_limit()) return SEC_FAIL("one of its chunks is too large for memory");

    const sec_h5_state *state = cursor->file->format_state;
    const hid_t access = H5Pcopy(state->access);
    const size_t cache_bytes = (size_t)SEC_MAX(chunk_bytes, MIN_CHUNK_CACHE_BYTES);
    H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, cache_bytes, EVICT_READ_CHUNKS);

    sec_h5_release(reader->dataset);
    reader->dataset = H5Dopen2(state->file, cursor->entry->name, access);
    sec_h5_release(access);
    return 0;
}

/* Large and contiguous numbers are read without the library, which serves one thread only. A .keras archive's are not,
 * since the library has another file open. */
static bool find_plain_elements(const sec_cursor *cursor, dataset_reader *reader, hid_t stored_type) {
    const sec_entry *entry = cursor->entry;
    const sec_h5_state *state = cursor->file->format_state;
    const bool has_own_bytes = entry->dtype && entry->stored_size == sec_dtype(entry->dtype)->size &&
                               H5Tequal(stored_type, reader->memory_type) > 0;
    if (!has_own_bytes || entry->count < LEAST_PLAIN_ELEMENTS || entry->target || !state->is_at_own_path) return false;

    H5O_info_t own;
    H5O_info_t root;
    const bool has_info = H5Oget_info2(reader->dataset, &own, H5O_INFO_BASIC) >= 0 &&
                          H5Oget_info2(state->file, &root, H5O_INFO_BASIC) >= 0;
    const haddr_t offset = H5Dget_offset(reader->dataset);
    reader->offset = (int64_t)offset;
    return has_info && own.fileno == root.fileno && !entry->is_unwritten && offset < (haddr_t)cursor->file->size;
}

static int open_dataset(sec_cursor *cursor, dataset_reader *reader) {
    const sec_h5_state *state = cursor->file->format_state;
    reader->dataset = H5Dopen2(state->file, cursor->entry->name, state->access);
    if (reader->dataset < 0) return sec_h5_fail();

    const hid_t creation = H5Dget_create_plist(reader->dataset);
    const hid_t stored_type = H5Dget_type(reader->dataset);
    const double chunk_bytes = set_grain(cursor, creation, stored_type);
    const bool is_filtered = H5Pget_nfilters(creation) > 0;
    reader->memory_type = sec_h5_classify(stored_type).memory_type;
    cursor->is_concurrent =
        H5Pget_layout(creation) == H5D_CONTIGUOUS && find_plain_elements(cursor, reader, stored_type);
    sec_h5_release(stored_type);
    sec_h5_release(creation);

    if (is_filtered) SEC_TRY(reopen_with_chunk_cache(cursor, reader, chunk_bytes));
    if (reader->memory_type < 0) return sec_h5_fail();

    reader->file_space = H5Dget_space(reader->dataset);
    return reader->file_space < 0 ? sec_h5_fail() : 0;
}

int sec_h5_open_cursor(sec_cursor *cursor) {
    dataset_reader *reader = calloc(1, sizeof *reader);
    if (!reader) return SEC_FAIL("out of memory");
    cursor->format_state = reader;

    sec_h5_enter(cursor->file->path);
    const int status = open_dataset(cursor, reader);
    sec_h5_leave();
    return status;
}

void sec_h5_close_cursor(sec_cursor *cursor) {
    dataset_reader *reader = cursor->format_state;

    sec_h5_enter(cursor->file->path);
    sec_h5_release(reader->file_space);
    sec_h5_release(reader->memory_type);
    sec_h5_release(reader->dataset);
    sec_h5_leave();
    free(reader);
}

/* A box along the axes of the dataspace, in the library's terms. */
typedef struct {
    int rank;
    hsize_t start[H5S_MAX_RANK];
    hsize_t size[H5S_MAX_RANK];
    hid_t memory_space; /* a dataspace of just those sizes, which the caller releases */
} hyperslab;

static hyperslab hyperslab_of(const sec_entry *entry, const sec_box *box) {
    hyperslab slab = {.rank = entry->dataspace_rank};
    for (int axis = 0; axis < slab.rank; axis++) {
        slab.start[axis] = (hsize_t)box->start[axis];
        slab.size[axis] = (hsize_t)box->size[axis];
    }

    slab.memory_space = slab.rank > 0 ? H5Screate_simple(slab.rank, slab.size, NULL) : H5Screate(H5S_SCALAR);
    return slab;
}

static int read_hyperslab(const sec_cursor *cursor, const hyperslab *slab, void *values) {
    const dataset_reader *reader = cursor->format_state;
    if (slab->rank > 0 &&
        H5Sselect_hyperslab(reader->file_space, H5S_SELECT_SET, slab->start, NULL, slab->size, NULL) < 0)
        return sec_h5_fail();

    /* The library leaves the buffer as it is, if a dataset has neither values nor a fill value. */
    if (cursor->entry->is_unwritten)
        memset(values, 0, (size_t)H5Sget_simple_extent_npoints(slab->memory_space) * H5Tget_size(reader->memory_type));

    const herr_t result =
        H5Dread(reader->dataset, reader->memory_type, slab->memory_space, reader->file_space, H5P_DEFAULT, values);
    return result < 0 ? sec_h5_fail() : 0;
}

/* Reads a box of a dataset whose elements are arrays. The library reads an array only whole, so the box is cut from a
 * buffer of whole arrays. */
static int read_box_of_arrays(const sec_cursor *cursor, const hyperslab *slab, const sec_box *box, void *values) {
    const sec_entry *entry = cursor->entry;
    int64_t buffer_shape[SEC_MAX_FILE_RANK];
    const sec_entry buffer_layout = {
        .rank = entry->rank,
        .shape = buffer_shape,
        .stored_size = sec_dtype(entry->dtype)->size,
    };

    sec_box box_in_buffer = *box;
    double buffer_bytes = (double)buffer_layout.stored_size;
    for (int axis = 0; axis < entry->rank; axis++) {
        const bool is_array_axis = axis >= entry->dataspace_rank;
        buffer_shape[axis] = is_array_axis ? entry->shape[axis] : box->size[axis];
        box_in_buffer.start[axis] = is_array_axis ? box->start[axis] : 0;
        buffer_bytes *= (double)buffer_shape[axis];
    }

    void *buffer = buffer_bytes <= MAX_BUFFER_BYTES ? malloc((size_t)buffer_bytes) : NULL;
    if (!buffer) return SEC_FAIL("its elements are too large for memory");

    int status = read_hyperslab(cursor, slab, buffer);
    if (status == 0) status = sec_raw_read(&buffer_layout, sec_memory_source(buffer), &box_in_buffer, values);
    free(buffer);
    return status;
}

int sec_h5_read(sec_cursor *cursor, const sec_box *box, void *values) {
    if (cursor->is_concurrent) {
        sec_entry plain = *cursor->entry;
        plain.offset = ((const dataset_reader *)cursor->format_state)->offset;
        return sec_raw_read(&plain, sec_file_source(&cursor->file->descriptor), box, values);
    }

    const bool holds_arrays = cursor->entry->rank > cursor->entry->dataspace_rank;

    sec_h5_enter(cursor->file->path);
    const hyperslab slab = hyperslab_of(cursor->entry, box);
    const int status =
        holds_arrays ? read_box_of_arrays(cursor, &slab, box, values) : read_hyperslab(cursor, &slab, values);
    sec_h5_release(slab.memory_space);
    sec_h5_leave();
    return status;
}

static int print_each(const sec_file *file, hid_t type, const char *values, int64_t count, sec_pool *pool,
                      const char **texts) {
    const size_t size = H5Tget_size(type);
    for (int64_t i = 0; i < count; i++) {
        SEC_TRY(sec_h5_value_text(file, type, values + (size_t)i * size, 1, pool, &texts[i]));
        sec_file_progress++;
    }
    return 0;
}

static int read_and_print(const sec_cursor *cursor, const hyperslab *slab, int64_t count, sec_pool *pool,
                          const char **texts) {
    const dataset_reader *reader = cursor->format_state;
    const size_t size = H5Tget_size(reader->memory_type);
    void *values = (double)size * (double)count <= MAX_BUFFER_BYTES ? calloc((size_t)count, size) : NULL;
    if (!values) return SEC_FAIL("its elements are too large for memory");

    int status = read_hyperslab(cursor, slab, values);
    if (status == 0) {
        status = print_each(cursor->file, reader->memory_type, values, count, pool, texts);
        H5Dvlen_reclaim(reader->memory_type, slab->memory_space, H5P_DEFAULT, values);
    }
    free(values);
    return status;
}

int sec_h5_read_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts) {
    sec_h5_enter(cursor->file->path);
    const hyperslab slab = hyperslab_of(cursor->entry, box);
    const int status = read_and_print(cursor, &slab, box->count, pool, texts);
    sec_h5_release(slab.memory_space);
    sec_h5_leave();
    return status;
}
