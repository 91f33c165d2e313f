/* Lists and reads zip archives. A file's `format_state` is libzip's archive, and a cursor's is its sec_zip_member. */
#include "store/zip/reader.h"

#include "store/cursor.h"
#include "store/hdf5/reader.h"
#include "store/io.h"
#include "store/npy.h"
#include "store/torch/archive.h"
#include "store/torch/reader.h"
#include "store/zip/member.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_KERAS_CONFIG_SIZE = 1 << 24 };

/* The records of the zip format, in bytes. Each member starts with a local header, its name, and an extra field. */
enum {
    SIGNATURE_SIZE = 4,
    LOCAL_HEADER_SIZE = 30,
    PACKED_SIZE_OFFSET = 18,
    NAME_LENGTH_OFFSET = 26,
    EXTRA_LENGTH_OFFSET = 28,
    ZIP64_EXTRA_SIZE = 20,
    ZIP64_PACKED_SIZE_OFFSET = 12,
    END_RECORD_SIZE = 22
};

static const char LOCAL_HEADER_SIGNATURE[] = "PK\3\4";
static const char END_RECORD_SIGNATURE[] = "PK\5\6";

static const char ARRAY_SUFFIX[] = ".npy";

/* The folder in which macOS adds a namesake of each member, to hold its file attributes. */
static const char MACOS_FOLDER[] = "__MACOSX/";

static bool ends_with(const char *text, const char *suffix) {
    const size_t length = strlen(text);
    const size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

/* Adds the entry of a member that is an npy array. If that fails, the entry says why. */
static int add_array(sec_file *file, int64_t index, const char *member_name) {
    const int name_length = (int)(strlen(member_name) - strlen(ARRAY_SUFFIX));
    const char *name = sec_pool_print(&file->pool, "%.*s", name_length, member_name);
    if (!name) return SEC_FAILED;

    sec_zip_member member;
    int status = sec_zip_member_open(&member, file->format_state, index);
    if (status == 0) status = sec_npy_add(file, sec_zip_member_source(&member), member.size, name, index);
    sec_zip_member_close(&member);

    return status == 0 ? 0 : sec_file_add_unreadable(file, name, sec_message());
}

/* Returns the text of a member, or NULL if it is too long for a config.json or cannot be read. */
static const char *read_config_text(sec_zip_member *member, sec_pool *pool) {
    if ((uint64_t)member->size >= MAX_KERAS_CONFIG_SIZE) return NULL;

    char *text = SEC_NEW(pool, char, member->size + 1);
    if (!text || sec_zip_member_read(member, text, member->size) != 0) return NULL;
    return text;
}

/* Keeps the config.json of a .keras archive, if it can be read. The weights can be read without it. */
static void keep_keras_config(sec_file *file) {
    zip_t *archive = file->format_state;
    const int64_t index = zip_name_locate(archive, "config.json", ZIP_FL_NODIR);
    if (index < 0) return;

    sec_zip_member member;
    if (sec_zip_member_open(&member, archive, index) == 0) file->keras_config = read_config_text(&member, &file->pool);
    sec_zip_member_close(&member);
}

static void close_file(sec_file *file) {
    if (file->format_state) zip_discard(file->format_state);
    file->format_state = NULL;
}

/* Unpacks the weights of a .keras archive, closes the archive, and makes `file` that HDF5 file. */
static int reopen_as_hdf5(sec_file *file, int64_t index) {
    sec_temporary unpacked = {0};
    sec_zip_member member;
    int status = sec_zip_member_open(&member, file->format_state, index);
    if (status == 0) status = sec_zip_member_unpack(&member, &unpacked);
    sec_zip_member_close(&member);
    close_file(file);

    if (status == 0) {
        file->format = &sec_hdf5_format;
        file->size = member.size;
        status = sec_hdf5_open(file, unpacked.path);
    }

    /* The HDF5 library keeps the file open, and needs its name no further. */
    sec_temporary_remove(&unpacked);
    return status;
}

/* Returns the offset just past the member that starts at `start` with that local header. */
static int64_t end_of_member(int descriptor, int64_t start, const unsigned char *header) {
    const int64_t extra_start = start + LOCAL_HEADER_SIZE + (int64_t)sec_little_endian(header + NAME_LENGTH_OFFSET, 2);
    const int64_t data_start = extra_start + (int64_t)sec_little_endian(header + EXTRA_LENGTH_OFFSET, 2);
    uint64_t packed_size = sec_little_endian(header + PACKED_SIZE_OFFSET, 4);

    unsigned char extra[ZIP64_EXTRA_SIZE];
    const bool is_zip64 = packed_size == UINT32_MAX;
    if (is_zip64 && sec_read_at(descriptor, extra_start, extra, sizeof extra) == 0) {
        const uint64_t mask = INT64_MAX / 2; /* keeps a damaged size from overflowing the offset */
        packed_size = sec_little_endian(extra + ZIP64_PACKED_SIZE_OFFSET, 8) & mask;
    }
    return data_start + (int64_t)packed_size;
}

/* Fails for an archive that has lost the directory at its end. The members' own headers tell how far it should
 * reach. */
static int fail_truncated(const sec_file *file) {
    int64_t end = 0;
    while (end < file->size) {
        unsigned char header[LOCAL_HEADER_SIZE];
        if (sec_read_at(file->descriptor, end, header, sizeof header) != 0) break;
        if (memcmp(header, LOCAL_HEADER_SIGNATURE, SIGNATURE_SIZE) != 0) break;

        end = end_of_member(file->descriptor, end, header);
    }

    const int64_t needed = end + END_RECORD_SIZE;
    if (needed <= file->size)
        return SEC_FAIL("the file is truncated: it has %lld bytes, and its zip directory is missing",
                        (long long)file->size);
    return SEC_FAIL("the file is truncated: it has %lld bytes, and should have at least %lld", (long long)file->size,
                    (long long)needed);
}

/* An empty archive has only its end record. */
static bool recognises(const sec_file *file, const unsigned char *head) {
    (void)file;
    return memcmp(head, LOCAL_HEADER_SIGNATURE, SIGNATURE_SIZE) == 0 ||
           memcmp(head, END_RECORD_SIGNATURE, SIGNATURE_SIZE) == 0;
}

static int open_archive(sec_file *file) {
    int error = ZIP_ER_OK;
    file->format_state = zip_open(file->path, ZIP_RDONLY, &error);
    if (file->format_state) return 0;

    /* Newer versions of libzip have a code for truncation, which comes after all those of the older ones. */
    const bool is_truncated = error == ZIP_ER_NOZIP || error > ZIP_ER_CANCELLED;
    return is_truncated ? fail_truncated(file) : SEC_FAIL("the zip archive is damaged");
}

static int open_file(sec_file *file) {
    SEC_TRY(open_archive(file));

    zip_t *archive = file->format_state;
    const int64_t member_count = zip_get_num_entries(archive, 0);
    bool has_arrays = false;
    for (int64_t index = 0; index < member_count; index++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)index, 0);
        if (!name || strncmp(name, MACOS_FOLDER, strlen(MACOS_FOLDER)) == 0) continue;

        if (sec_is_torch_pickle(name) && !has_arrays) {
            close_file(file);
            return sec_torch_open_zipped(file, 0, file->size);
        }
        if (ends_with(name, "model.weights.h5") && !has_arrays) {
            keep_keras_config(file);
            return reopen_as_hdf5(file, index);
        }
        if (ends_with(name, ARRAY_SUFFIX)) {
            SEC_TRY(add_array(file, index, name));
            has_arrays = true;
        }
    }

    if (has_arrays || member_count == 0) return 0;
    return SEC_FAIL("the zip archive holds neither npy arrays, nor the data.pkl of torch.save, nor a model.weights.h5");
}

static int open_cursor(sec_cursor *cursor) {
    sec_zip_member *member = malloc(sizeof *member);
    if (!member) return SEC_FAIL("out of memory");

    cursor->format_state = member;
    return sec_zip_member_open(member, cursor->file->format_state, cursor->entry->container);
}

static void close_cursor(sec_cursor *cursor) {
    sec_zip_member_close(cursor->format_state);
    free(cursor->format_state);
}

static int read_box(sec_cursor *cursor, const sec_box *box, void *values) {
    return sec_raw_read(cursor->entry, sec_zip_member_source(cursor->format_state), box, values);
}

static int read_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts) {
    return sec_raw_texts(cursor->entry, sec_zip_member_source(cursor->format_state), box, pool, texts);
}

const sec_format sec_zip_format = {
    .recognises = recognises,
    .open = open_file,
    .close = close_file,
    .open_cursor = open_cursor,
    .close_cursor = close_cursor,
    .read = read_box,
    .read_texts = read_texts,
};
