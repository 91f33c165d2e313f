#include "store/torch/archive.h"

#include "store/torch/storage.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char PICKLE[] = "data.pkl";
static const char STORAGES[] = "data/";
static const char BYTE_ORDER_MEMBER[] = "byteorder";

typedef struct {
    sec_file *file;
    zip_t *archive;
    FILE *stream; /* through which libzip reads, and which it closes */
    int64_t end;  /* of the archive in the file */
    bool has_compressed_member;
} archive_reader;

static const char *name_in_folder(const char *member_name) {
    const char *slash = strchr(member_name, '/');
    return slash ? slash + 1 : member_name;
}

bool sec_is_torch_pickle(const char *member_name) {
    return strcmp(name_in_folder(member_name), PICKLE) == 0;
}

/* libzip does not tell where a member lies. So it is asked for the first byte, and the stream then stands behind that.
 */
static int find_start(const archive_reader *reader, int64_t index, int64_t *start) {
    zip_file_t *member = zip_fopen_index(reader->archive, (zip_uint64_t)index, ZIP_FL_COMPRESSED);
    char first_byte;
    const bool is_read = member && zip_fread(member, &first_byte, 1) == 1;
    *start = ftello(reader->stream) - 1;

    if (member) zip_fclose(member);
    return is_read ? 0 : SEC_FAIL("the zip archive is damaged");
}

static int locate_member(archive_reader *reader, const zip_stat_t *info, sec_torch_storage *storage) {
    if (info->encryption_method != ZIP_EM_NONE) return SEC_FAIL("the zip archive is encrypted");
    if (info->size > INT64_MAX / 2) return SEC_FAIL("the zip archive is damaged");

    *storage = (sec_torch_storage){.member = SEC_NOT_COMPRESSED, .size = (int64_t)info->size, .crc = info->crc};
    if (info->comp_method != ZIP_CM_STORE) {
        storage->member = (int64_t)info->index;
        reader->has_compressed_member = true;
        return 0;
    }

    if (storage->size > 0) SEC_TRY(find_start(reader, (int64_t)info->index, &storage->start));
    if (storage->size <= reader->end - storage->start) return 0;
    return SEC_FAIL("its member %s claims %lld bytes, more than the archive holds", info->name,
                    (long long)storage->size);
}

static bool says_big_endian(const archive_reader *reader, int64_t index) {
    char text[sizeof "big"] = "";
    zip_file_t *member = zip_fopen_index(reader->archive, (zip_uint64_t)index, 0);
    if (!member) return false;

    zip_fread(member, text, sizeof text - 1);
    zip_fclose(member);
    return strcmp(text, "big") == 0;
}

static int note_member(archive_reader *reader, const zip_stat_t *info, size_t folder_length) {
    sec_torch_state *state = reader->file->format_state;
    const char *name = info->name + folder_length;
    if (strcmp(name, PICKLE) == 0) return locate_member(reader, info, &state->pickle);
    if (strcmp(name, BYTE_ORDER_MEMBER) == 0) state->is_byte_swapped = says_big_endian(reader, (int64_t)info->index);
    if (strncmp(name, STORAGES, strlen(STORAGES)) != 0) return 0;

    sec_torch_storage storage;
    SEC_TRY(locate_member(reader, info, &storage));
    return sec_torch_add_storage(reader->file, name + strlen(STORAGES), storage);
}

static const char *find_pickle(zip_t *archive) {
    for (int64_t index = 0; index < zip_get_num_entries(archive, 0); index++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)index, 0);
        if (name && sec_is_torch_pickle(name)) return name;
    }
    return NULL;
}

static int note_members(archive_reader *reader) {
    const char *pickle = find_pickle(reader->archive);
    if (!pickle) return SEC_FAIL("the zip archive has no data.pkl");

    const size_t folder_length = (size_t)(name_in_folder(pickle) - pickle);
    for (int64_t index = 0; index < zip_get_num_entries(reader->archive, 0); index++) {
        zip_stat_t info;
        if (zip_stat_index(reader->archive, (zip_uint64_t)index, 0, &info) != 0)
            return SEC_FAIL("the zip archive is damaged");
        if (strncmp(info.name, pickle, folder_length) == 0) SEC_TRY(note_member(reader, &info, folder_length));
    }
    return 0;
}

static int open_zip(archive_reader *reader, int64_t start, int64_t size) {
    reader->stream = fopen(reader->file->path, "re");
    if (!reader->stream) return SEC_FAIL("%s", strerror(errno));

    zip_source_t *source = zip_source_filep_create(reader->stream, (zip_uint64_t)start, size, NULL);
    if (!source) {
        fclose(reader->stream);
        return SEC_FAIL("the file is truncated");
    }

    reader->archive = zip_open_from_source(source, ZIP_RDONLY, NULL);
    if (reader->archive) return 0;

    zip_source_free(source);
    return SEC_FAIL("the zip archive is damaged");
}

int sec_torch_open_archive(sec_file *file, int64_t start, int64_t size) {
    archive_reader reader = {.file = file, .end = start + size};
    SEC_TRY(open_zip(&reader, start, size));
    const int status = note_members(&reader);

    sec_torch_state *state = file->format_state;
    if (reader.has_compressed_member)
        state->archive = reader.archive;
    else
        zip_discard(reader.archive);
    return status;
}
