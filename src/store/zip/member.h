/* Reads one member of a zip archive. It is inflated as a stream, which also tests its CRC. If it is asked for out of
 * order, it is unpacked to a temporary file first. */
#ifndef SEC_STORE_ZIP_MEMBER_H
#define SEC_STORE_ZIP_MEMBER_H

#include "store/raw.h"
#include "store/temporary.h"

#include <limits.h>
#include <zip.h>

typedef struct {
    zip_t *archive;
    int64_t index;
    int64_t size; /* in bytes, unpacked */
    zip_file_t *stream;
    int64_t position; /* of the stream */
    int unpacked;     /* the descriptor of the temporary file, or -1 */
} sec_zip_member;

/* Opens a member, and refuses one that claims an impossible size. It must be closed even if this fails. */
int sec_zip_member_open(sec_zip_member *member, zip_t *archive, int64_t index);

/* Releases the member's stream and the descriptor of its temporary file. */
void sec_zip_member_close(sec_zip_member *member);

/* Reads the next `size` bytes of the stream. A read that reaches the end of the member also tests its CRC. */
int sec_zip_member_read(sec_zip_member *member, void *buffer, int64_t size);

/* Unpacks the whole member to a temporary file. The caller removes that, even after a failure. */
int sec_zip_member_unpack(sec_zip_member *member, sec_temporary *unpacked);

/* Returns the source that reads the member at any offset. */
sec_byte_source sec_zip_member_source(sec_zip_member *member);

#endif
