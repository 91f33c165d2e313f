/* Zip archives: an .npz holds npy arrays, and a .keras holds one HDF5 file. */
#include "core/text.h"
#include "store/raw.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <zip.h>

enum { BLOCK = 1 << 16, MOST_RATIO = 1100 }; /* deflate packs at most 1032 to 1 */

/* A member is read in order, which also tests its CRC. One that is asked for out of order is unpacked to disk. */
typedef struct {
    zip_t *archive;
    zip_file_t *stream;
    zip_stat_t about;
    int64_t position;
    int unpacked; /* a descriptor, or -1 */
} member;

static int open_member(member *m, zip_t *archive, int64_t index) {
    *m = (member){.archive = archive, .unpacked = -1};
    if (zip_stat_index(archive, (zip_uint64_t)index, 0, &m->about) ||
        !(m->stream = zip_fopen_index(archive, (zip_uint64_t)index, 0)))
        return SEC_FAIL("zip: %s", zip_strerror(archive));
    const double most = (double)m->about.comp_size * (m->about.comp_method == ZIP_CM_STORE ? 1 : MOST_RATIO);
    if ((double)m->about.size <= most || m->about.comp_method > ZIP_CM_DEFLATE) return 0;
    return SEC_FAIL("it claims %.0f bytes, more than its %.0f packed ones can hold", (double)m->about.size,
                    (double)m->about.comp_size);
}

static void close_member(member *m) {
    if (m->stream) zip_fclose(m->stream);
    if (m->unpacked >= 0) close(m->unpacked);
}

static int take(member *m, void *to, int64_t size) {
    const zip_int64_t got = zip_fread(m->stream, to, (zip_uint64_t)size);
    m->position += size;
    if (got == size && (m->position < (int64_t)m->about.size || zip_fread(m->stream, &(char){0}, 1) == 0)) return 0;
    return SEC_FAIL("the archive is damaged: %s", zip_error_code_zip(zip_file_get_error(m->stream))
                                                      ? zip_file_strerror(m->stream)
                                                      : "a member has the wrong size");
}

/* The caller removes `path`. */
static int unpack(member *m, char path[PATH_MAX]) {
    char block[BLOCK];
    snprintf(path, PATH_MAX, "%s/secant-XXXXXX", sec_temporary_folder());
    if ((m->unpacked = mkstemp(path)) < 0)
        return *path = 0, SEC_FAIL("cannot unpack it in %s: %s", sec_temporary_folder(), strerror(errno));
    zip_fclose(m->stream);
    if (!(m->stream = zip_fopen_index(m->archive, m->about.index, 0)))
        return SEC_FAIL("zip: %s", zip_strerror(m->archive));
    for (m->position = 0; m->position < (int64_t)m->about.size;) {
        const int64_t size = SEC_MIN(BLOCK, (int64_t)m->about.size - m->position);
        SEC_TRY(take(m, block, size));
        errno = ENOSPC;
        if (write(m->unpacked, block, (size_t)size) != size)
            return SEC_FAIL("cannot unpack it in %s: %s", sec_temporary_folder(), strerror(errno));
    }
    return 0;
}

static int fetch(void *context, int64_t offset, void *to, size_t size) {
    member *m = context;
    char block[BLOCK];
    if (m->unpacked < 0 && offset < m->position) {
        const int status = unpack(m, block);
        unlink(block);
        SEC_TRY(status);
    }
    if (m->unpacked >= 0) return sec_read_at(m->unpacked, offset, to, size);
    while (m->position < offset) SEC_TRY(take(m, block, SEC_MIN(BLOCK, offset - m->position)));
    return size ? take(m, to, (int64_t)size) : 0;
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static int add_array(sec_file *file, int64_t index, const char *path) {
    const char *name = sec_pool_print(&file->pool, "%.*s", (int)strlen(path) - 4, path);
    member m;
    if (!name) return SEC_FAILED;
    int status = open_member(&m, file->state, index);
    if (!status) status = sec_npy_add(file, (sec_bytes){fetch, &m}, (int64_t)m.about.size, name, index);
    close_member(&m);
    return status ? sec_file_add(file, (sec_entry){name, .type = "unknown",
                                                   .problem = sec_pool_print(&file->pool, "%s", sec_message())})
                  : 0;
}

static void keep_config(sec_file *file) {
    const int64_t index = zip_name_locate(file->state, "config.json", ZIP_FL_NODIR);
    member m = {.unpacked = -1};
    char *text = index >= 0 && !open_member(&m, file->state, index) && m.about.size < 1 << 24
                     ? SEC_NEW(&file->pool, char, (int64_t)m.about.size + 1)
                     : NULL;
    if (text && !take(&m, text, (int64_t)m.about.size)) file->keras_config = text;
    close_member(&m);
}

/* From here on the file is that HDF5 file. */
static int become_hdf5(sec_file *file, int64_t index) {
    char path[PATH_MAX] = "";
    member m;
    keep_config(file);
    int status = open_member(&m, file->state, index);
    if (!status) status = unpack(&m, path);
    close_member(&m);
    zip_discard(file->state);
    file->state = NULL;
    if (!status)
        file->format = &sec_hdf5_format, file->size = (int64_t)m.about.size, status = sec_hdf5_open(file, path);
    if (*path) unlink(path);
    return status;
}

static int64_t little(const unsigned char *bytes, int count) {
    return count ? *bytes | (little(bytes + 1, count - 1) & INT64_MAX >> 9) << 8 : 0;
}

/* With the directory at the end gone, the members' own headers tell how far the file should reach. */
static int explain_cut(const sec_file *file) {
    enum { HEADER = 30, END_RECORD = 22 };
    unsigned char header[HEADER], extra[20] = {0};
    int64_t end = 0;
    while (end < file->size && !sec_read_at(file->descriptor, end, header, HEADER) &&
           memcmp(header, "PK\3\4", 4) == 0) {
        const int64_t after_name = end + HEADER + little(header + 26, 2);
        int64_t packed = little(header + 18, 4);
        if (packed == UINT32_MAX && !sec_read_at(file->descriptor, after_name, extra, sizeof extra))
            packed = little(extra + 12, 8);
        end = after_name + little(header + 28, 2) + packed;
    }
    return SEC_FAIL("the file is truncated: it has %lld bytes, and should have at least %lld", (long long)file->size,
                    (long long)SEC_MAX(end + END_RECORD, file->size + 1));
}

static bool recognises(const sec_file *file, const unsigned char *head) {
    return (void)file, memcmp(head, "PK\3\4", 4) == 0 || memcmp(head, "PK\5\6", 4) == 0;
}

static int open_file(sec_file *file) {
    int code = 0;
    zip_t *archive = file->state = zip_open(file->path, ZIP_RDONLY, &code);
    if (!archive)
        return code == ZIP_ER_NOZIP || code > ZIP_ER_CANCELLED ? explain_cut(file)
                                                               : SEC_FAIL("the zip archive is damaged");
    const int64_t members = zip_get_num_entries(archive, 0);
    for (int64_t k = 0; k < members; k++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)k, 0);
        if (!name || strncmp(name, "__MACOSX/", 9) == 0) continue;
        if (ends_with(name, ".pkl")) return SEC_FAIL("%s", SEC_PICKLE_HINT);
        if (ends_with(name, "model.weights.h5") && file->entries == 1) return become_hdf5(file, k);
        if (ends_with(name, ".npy")) SEC_TRY(add_array(file, k, name));
    }
    return file->entries > 1 || !members ? 0
                                         : SEC_FAIL("the zip archive holds neither npy arrays nor a model.weights.h5");
}

static void close_file(sec_file *file) {
    if (file->state) zip_discard(file->state);
}

static int open_cursor(sec_cursor *cursor) {
    cursor->state = malloc(sizeof(member));
    return cursor->state ? open_member(cursor->state, cursor->file->state, cursor->entry->part)
                         : SEC_FAIL("out of memory");
}

static void close_cursor(sec_cursor *cursor) {
    close_member(cursor->state);
    free(cursor->state);
}

static int read_box(sec_cursor *cursor, const sec_box *box, void *to) {
    return sec_raw_read(cursor->entry, (sec_bytes){fetch, cursor->state}, box, to);
}

static int read_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts) {
    return sec_raw_texts(cursor->entry, (sec_bytes){fetch, cursor->state}, box, pool, texts);
}

const sec_format sec_zip_format = {recognises,  open_file,    close_file, NULL,
                                   open_cursor, close_cursor, read_box,   read_texts};
