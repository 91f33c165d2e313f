/* Looks for the HDF5 signature, at the start of a file and after a user block. */
#include "store/hdf5/signature.h"

#include "store/io.h"

#include <stdio.h>
#include <string.h>

static const char SIGNATURE[] = "\211HDF\r\n\032\n";

enum {
    SIGNATURE_SIZE = 8,
    NAME_SIZE = 4, /* the part that names the format; the rest shows whether a transfer has changed the line ends */
    SMALLEST_USER_BLOCK = 512
};

bool sec_h5_recognises(const sec_file *file, const unsigned char *head) {
    /* A file that ends inside the signature is recognised too, so that it is reported as truncated. */
    if (memcmp(head, SIGNATURE, (size_t)SEC_MIN(SIGNATURE_SIZE, file->size)) == 0) return true;

    /* A user block, whose size is a power of two, may stand before the signature. */
    for (int64_t offset = SMALLEST_USER_BLOCK; offset + SIGNATURE_SIZE <= file->size; offset *= 2) {
        char found[SIGNATURE_SIZE];
        const bool is_read = sec_read_at(file->descriptor, offset, found, sizeof found) == 0;
        if (is_read && memcmp(found, SIGNATURE, sizeof found) == 0) return true;
    }
    return false;
}

bool sec_starts_like_hdf5(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file) return false;

    char found[NAME_SIZE];
    const bool is_read = fread(found, 1, sizeof found, file) == sizeof found;
    fclose(file);
    return is_read && memcmp(found, SIGNATURE, sizeof found) == 0;
}
