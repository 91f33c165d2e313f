/* Gives random access to a member of a zip archive, over libzip's streams. */
#include "store/zip/member.h"

#include "core/text.h"
#include "store/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 1 << 16,
    MAX_DEFLATE_RATIO = 1100 /* deflate packs at most 1032 to 1 */
};

static int fail_in_archive(zip_t *archive) {
    return SEC_FAIL("zip: %s", zip_strerror(archive));
}

static int fail_to_unpack(void) {
    return SEC_FAIL("cannot unpack it in %s: %s", sec_temporary_folder(), strerror(errno));
}

/* Starts the stream from the member's first byte. */
static int rewind_stream(sec_zip_member *member) {
    if (member->stream) zip_fclose(member->stream);

    member->position = 0;
    member->stream = zip_fopen_index(member->archive, (zip_uint64_t)member->index, 0);
    return member->stream ? 0 : fail_in_archive(member->archive);
}

/* Fails if a member claims more bytes than its packed ones can hold. No bound is known for methods after deflate. */
static int check_claimed_size(const zip_stat_t *info) {
    if (info->comp_method > ZIP_CM_DEFLATE) return 0;

    const double claimed = (double)info->size;
    const double packed = (double)info->comp_size;
    const double max_ratio = info->comp_method == ZIP_CM_STORE ? 1 : MAX_DEFLATE_RATIO;
    if (claimed <= packed * max_ratio) return 0;
    return SEC_FAIL("it claims %.0f bytes, more than its %.0f packed ones can hold", claimed, packed);
}

int sec_zip_member_open(sec_zip_member *member, zip_t *archive, int64_t index) {
    *member = (sec_zip_member){.archive = archive, .index = index, .unpacked = -1};

    zip_stat_t info;
    if (zip_stat_index(archive, (zip_uint64_t)index, 0, &info) != 0) return fail_in_archive(archive);
    member->size = (int64_t)info.size;

    SEC_TRY(rewind_stream(member));
    return check_claimed_size(&info);
}

void sec_zip_member_close(sec_zip_member *member) {
    if (member->stream) zip_fclose(member->stream);
    if (member->unpacked >= 0) close(member->unpacked);
}

/* Returns whether the stream ends here and has the right CRC. libzip tests that only on a read past the end. */
static bool ends_cleanly(zip_file_t *stream) {
    char extra;
    return zip_fread(stream, &extra, 1) == 0;
}

int sec_zip_member_read(sec_zip_member *member, void *buffer, int64_t size) {
    const zip_int64_t got = zip_fread(member->stream, buffer, (zip_uint64_t)size);
    member->position += size;

    const bool has_more = member->position < member->size;
    if (got == size && (has_more || ends_cleanly(member->stream))) return 0;

    const bool has_error = zip_error_code_zip(zip_file_get_error(member->stream)) != ZIP_ER_OK;
    const char *cause = has_error ? zip_file_strerror(member->stream) : "a member has the wrong size";
    return SEC_FAIL("the archive is damaged: %s", cause);
}

int sec_zip_member_unpack(sec_zip_member *member, sec_temporary *unpacked) {
    if (!sec_temporary_file(unpacked, sec_temporary_folder(), S_IRUSR | S_IWUSR)) return fail_to_unpack();

    SEC_TRY(rewind_stream(member));
    while (member->position < member->size) {
        char buffer[BUFFER_SIZE];
        const int64_t size = SEC_MIN(BUFFER_SIZE, member->size - member->position);
        SEC_TRY(sec_zip_member_read(member, buffer, size));

        errno = ENOSPC; /* a short write sets none */
        if (write(unpacked->descriptor, buffer, (size_t)size) != size) return fail_to_unpack();
    }
    return 0;
}

/* Unpacks the member to a temporary file that lasts only as long as its descriptor. */
static int unpack_without_name(sec_zip_member *member) {
    sec_temporary unpacked = {0};
    int status = sec_zip_member_unpack(member, &unpacked);
    if (status == 0) member->unpacked = fcntl(unpacked.descriptor, F_DUPFD_CLOEXEC, 0);
    if (status == 0 && member->unpacked < 0) status = fail_to_unpack();

    sec_temporary_remove(&unpacked);
    return status;
}

static int skip_to(sec_zip_member *member, int64_t offset) {
    while (member->position < offset) {
        char skipped[BUFFER_SIZE];
        SEC_TRY(sec_zip_member_read(member, skipped, SEC_MIN(BUFFER_SIZE, offset - member->position)));
    }
    return 0;
}

static int read_at_offset(void *context, int64_t offset, void *buffer, size_t size) {
    sec_zip_member *member = context;
    if (member->unpacked < 0 && offset < member->position) SEC_TRY(unpack_without_name(member));
    if (member->unpacked >= 0) return sec_read_at(member->unpacked, offset, buffer, size);

    SEC_TRY(skip_to(member, offset));
    return size > 0 ? sec_zip_member_read(member, buffer, (int64_t)size) : 0;
}

sec_byte_source sec_zip_member_source(sec_zip_member *member) {
    return (sec_byte_source){.read = read_at_offset, .context = member};
}
